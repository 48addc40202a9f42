// Turns a config into JSON. `JSON.stringify` alone would drop or mangle these values in silence.

function patternOf(value: RegExp, path: string): string {
  if (value.flags.includes("y")) throw `${path}: the y flag is not supported; start with ^ instead`;
  return (value.flags.includes("i") ? "(?i)" : "") + value.source;
}

function plain(value: unknown, path: string, depth: number): unknown {
  if (depth > 32) throw `${path}: this is nested too deeply, or holds itself`;
  if (value === null || typeof value === "string" || typeof value === "boolean") return value;
  if (typeof value === "number" && Number.isFinite(value)) return value;
  if (value instanceof RegExp && path.endsWith(".pattern")) return patternOf(value, path);
  if (Array.isArray(value)) {
    return Array.from(value, (item, index) => plain(item, `${path}[${index}]`, depth + 1));
  }
  const kind = Object.prototype.toString.call(value).slice(8, -1);
  if (kind !== "Object" && kind !== "Module") {
    const what = typeof value === "number" || value === undefined ? String(value) : `a ${kind}`;
    throw `${path}: ${what} cannot be part of a config; use text, numbers, lists and objects`;
  }
  const entries = Object.entries(value as object).filter(([, item]) => item !== undefined);
  const below = (key: string): string => (path ? `${path}.${key}` : key);
  return Object.fromEntries(entries.map(([key, item]) => [key, plain(item, below(key), depth + 1)]));
}

export async function toJson(module: { default?: unknown }): Promise<string> {
  const config = await module.default;
  if (typeof config !== "object" || config === null) {
    throw "there is no config to read; end the file with `export default defineConfig({ ... })`";
  }
  return JSON.stringify(plain(config, "", 0));
}
