import { textOf } from "../../scripts/scripted/chat.ts";

export const lastRequest = (box) => box.server.requests.at(-1).body;

export const textsOf = (body, role) => body.messages.filter((message) => message.role === role).map(textOf);

export const prompts = (box) => textsOf(lastRequest(box), "user");

export const systemPrompt = (body) => textOf(body.messages[0]);

export const toolNames = (body) => (body.tools ?? []).map((tool) => tool.function.name);

export const keysSent = (box) => box.server.requests.map(({ headers }) => headers.authorization.replace("Bearer ", ""));
