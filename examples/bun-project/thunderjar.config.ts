import { defineConfig } from "thunderjar";

export default defineConfig({
  commands: {
    testRunner: "bun test",
    setup: "bun install",
    harnesses: {
      // With a key, the preset "claude-code" does this job and needs no entry here.
      scripted: "sh agents/scripted.sh {model}",
    },
  },

  tasks: {
    "add-normalise-node": {
      description: "Add a normalise compute node",
      prompt:
        "Add src/nodes/compute/normalise.ts, with tests. It exports normalise(value, min, max), " +
        "which maps a value in that range to 0..1.",
      measurements: [
        { type: "command", run: "bun typecheck", expectExitCode: 0 },
        { type: "command", run: "bun test", expectExitCode: 0 },
        { type: "fileCreated", path: "src/nodes/compute/normalise.ts" },
        { type: "fileCreated", path: "src/nodes/compute/normalise.test.ts" },
        { type: "grep", glob: "src/**/*.ts", pattern: "as any", expect: "absent" },
        { type: "correctness-test", templatePath: "bench/templates/normalise-correctness.test.ts" },
      ],
    },
  },

  prompts: {
    skills: { apply: "cp prompts/skills.md CLAUDE.md" },
    minimal: { apply: "cp prompts/minimal.md CLAUDE.md" },
  },

  experiments: {
    "model-comparison": {
      description: "Two models on the normalise task, with the skills prompt",
      taskId: "add-normalise-node",
      commitHash: "HEAD",
      variables: {
        models: ["claude-sonnet-4-6", "claude-opus-4-8"],
        harnesses: ["scripted"],
        prompts: ["skills"],
      },
    },
  },
});
