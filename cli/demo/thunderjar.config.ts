import { defineConfig } from "thunderjar";

const requests: Record<string, string> = {
  initials: "Add initials to text.sh. It prints the capital first letter of each word.",
  slug: "Add slug to text.sh. It prints its argument in lower case, with a dash between words.",
  trim: "Add trim to text.sh. It prints its argument without the spaces around it.",
};

export default defineConfig({
  commands: {
    testRunner: "sh",
    harnesses: { "scripted-agent": "sh scripted-agent.sh" },
  },

  tasks: Object.fromEntries(
    Object.entries(requests).map(([name, prompt]) => [
      name,
      {
        prompt,
        measurements: [
          { type: "command", run: "sh -n text.sh" },
          { type: "grep", glob: "*.sh", pattern: "\\becho\\b", expect: "absent" },
          { type: "correctness-test", templatePath: `bench/templates/${name}.sh` },
        ],
      },
    ]),
  ),

  prompts: {
    minimal: { apply: "cp prompts/minimal.md AGENTS.md" },
    conventions: { apply: "cp prompts/conventions.md AGENTS.md" },
  },

  experiments: {
    instructions: {
      description: "Do written conventions help?",
      variables: { prompts: ["minimal", "conventions"] },
      trials: 6,
    },
  },
});
