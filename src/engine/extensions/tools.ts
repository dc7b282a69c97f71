/** pi's tool factories as extensions get them: what they make is as safe to leave alone as the built-in tools. */
import type { BashOperations, PiTools, ToolDefinition } from "../../shapes/types.ts";
import type { Pi } from "../pi.ts";
import type { ExtensionHost } from "../port.ts";

interface FactoryOptions {
  operations?: object;
  shellPath?: string;
  commandPrefix?: string;
  autoResizeImages?: boolean;
}

type Factory<Options, Made> = (cwd: string, options?: Options) => Made;
type SetFactory = Factory<Record<string, FactoryOptions | undefined>, ToolDefinition[]>;

const TOOL_FACTORY = /^create(Bash|Read|Write|Edit|Grep|Find|Ls)Tool(Definition)?$/;
const SET_FACTORY = /^create(Coding|ReadOnly)Tools$/;

export function withSafeTools(module: object, { tools, toolsFollowSession }: Pi, host: ExtensionHost): object {
  function adapt(tool: ToolDefinition, cwd: string, options: FactoryOptions = {}): ToolDefinition {
    // The extension's own operations may work on another machine.
    if (options.operations) return tool;
    const { shellPath, commandPrefix, autoResizeImages: resizeImages = true } = options;
    const createBashToolDefinition: PiTools["createBashToolDefinition"] = (folder, ours) =>
      tools.createBashToolDefinition(folder, { ...options, ...ours } as typeof ours);
    const settings = { pi: { ...tools, createBashToolDefinition }, cwd, shellPath, commandPrefix, resizeImages };
    const stock = { ...tool };
    host.adaptTool(tool, settings);
    if (!toolsFollowSession) return tool;
    tool.execute = (...call) => {
      const inFolder = { ...stock };
      host.adaptTool(inFolder, { ...settings, cwd: call[4]?.cwd || cwd });
      return inFolder.execute(...call);
    };
    return tool;
  }

  function replacement(name: string, stock: unknown): unknown {
    if (TOOL_FACTORY.test(name)) {
      const create = stock as Factory<FactoryOptions, ToolDefinition>;
      return ((cwd, options) => adapt(create(cwd, options), cwd, options)) satisfies typeof create;
    }
    if (SET_FACTORY.test(name)) {
      const create = stock as SetFactory;
      return ((cwd, options) =>
        create(cwd, options).map((tool) => adapt(tool, cwd, options?.[tool.name]))) satisfies SetFactory;
    }
    if (name !== "createLocalBashOperations") return stock;
    return (options?: FactoryOptions): BashOperations => host.bashOperations(tools, options?.shellPath);
  }

  const exported = Object.entries(module).map(([name, stock]) => [name, replacement(name, stock)]);
  return Object.defineProperty(Object.fromEntries(exported), "__esModule", { value: true });
}
