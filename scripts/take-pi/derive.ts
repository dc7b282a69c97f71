/** Reads from the two installed pis what only the newer has, and finds what nobody has classified. */
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import ts from "typescript";

export type Kind = "events" | "calls" | "settings" | "flags" | "apis";
export type Names = Record<Kind, string[]>;

const MODULES = fileURLToPath(new URL("../../node_modules", import.meta.url));
const SCOPES = ["@mariozechner", "@earendil-works"] as const;
const TYPE_FILES = [
  "pi-coding-agent/dist/index.d.ts",
  "pi-coding-agent/dist/core/settings-manager.d.ts",
  "pi-ai/dist/types.d.ts",
];

/** What an extension is handed or hands back, by the name that it usually has there. */
const OWNERS = {
  pi: ["ExtensionAPI"],
  ctx: ["ExtensionCommandContext", "ExtensionToolContext"],
  ui: ["ExtensionUIContext"],
  modelRegistry: ["ModelRegistry"],
  sessionManager: ["SessionManager"],
  systemPromptOptions: ["BuildSystemPromptOptions"],
  tool: ["ToolDefinition"],
};

function namesIn(program: ts.Program, scope: string): Names {
  const checker = program.getTypeChecker();
  const exported = TYPE_FILES.flatMap((file) => {
    const source = program.getSourceFile(join(MODULES, scope, file));
    const module = source && checker.getSymbolAtLocation(source);
    if (!module) throw new Error(`${scope}/${file} is gone: say in TYPE_FILES where its types are now`);
    return checker.getExportsOfModule(module);
  });
  const typesNamed = (...names: string[]): ts.Type[] => {
    const symbols = exported.filter(({ name }) => names.includes(name));
    if (symbols.length === 0) throw new Error(`${scope} no longer exports the type ${names[0]}`);
    return symbols.map((symbol) => checker.getDeclaredTypeOfSymbol(symbol));
  };
  const isPublic = ({ valueDeclaration }: ts.Symbol): boolean =>
    !valueDeclaration ||
    !(ts.getCombinedModifierFlags(valueDeclaration) & ts.ModifierFlags.NonPublicAccessibilityModifier);
  const typeOf = (symbol: ts.Symbol): ts.Type => checker.getNonNullableType(checker.getTypeOfSymbol(symbol));
  const alternatives = (type: ts.Type): ts.Type[] => (type.isUnion() ? type.types : [type]);
  const literals = (type: ts.Type): string[] =>
    alternatives(type).flatMap((each) => (each.isStringLiteral() ? each.value : []));

  /** Each key of an object, and of the objects in it. */
  const paths = (type: ts.Type): string[] =>
    alternatives(type)
      .filter(
        (each) => each.flags & (ts.TypeFlags.Object | ts.TypeFlags.Intersection) && !checker.isArrayLikeType(each),
      )
      .flatMap((each) => each.getProperties())
      .flatMap((key) => [key.name, ...paths(typeOf(key)).map((rest) => `${key.name}.${rest}`)]);

  const signatures = (owner: string, method: string): ts.Signature[] =>
    typesNamed(owner).flatMap((type) =>
      type.getProperties().flatMap((member) => (member.name === method ? typeOf(member).getCallSignatures() : [])),
    );
  const parameters = (method: string, at: number): ts.Type[] =>
    signatures("ExtensionAPI", method).flatMap(({ parameters }) => parameters.slice(at, at + 1).map(typeOf));
  const members = (owner: string, types: ts.Type[]): string[] =>
    types.flatMap((type) => type.getProperties().filter(isPublic)).map(({ name }) => `${owner}.${name}`);

  const parser = readFileSync(join(MODULES, scope, "pi-coding-agent/dist/cli/args.js"), "utf8");
  return {
    events: parameters("on", 0).flatMap(literals),
    calls: [
      ...Object.entries(OWNERS).flatMap(([owner, names]) => members(owner, typesNamed(...names))),
      ...["sendMessage", "sendUserMessage"].flatMap((method) => members("options", parameters(method, 1))),
    ],
    settings: typesNamed("Settings").flatMap(paths),
    flags: parser.match(/(?<=")--?[a-z][a-z-]*(?=")/g) ?? [],
    apis: typesNamed("KnownApi").flatMap(literals),
  };
}

/** A setting below one that is itself new is left out. */
export function deriveOnlyNewer(): Names {
  const files = SCOPES.flatMap((scope) => TYPE_FILES.map((file) => join(MODULES, scope, file)));
  const program = ts.createProgram(files, { strict: true, module: ts.ModuleKind.NodeNext, types: [] });
  const [older, newer] = [namesIn(program, SCOPES[0]), namesIn(program, SCOPES[1])];
  const only = (kind: Kind): string[] => {
    if (older[kind].length === 0 || newer[kind].length === 0)
      throw new Error(`No ${kind} were found in one of the pis`);
    const added = [...new Set(newer[kind])].filter((name) => !older[kind].includes(name));
    return added.filter((name) => !added.some((parent) => name.startsWith(`${parent}.`))).sort();
  };
  return {
    events: only("events"),
    calls: only("calls"),
    settings: only("settings"),
    flags: only("flags"),
    apis: only("apis"),
  };
}
