export { getDefaultSessionDir, SessionManager } from "pi-dist/core/session-manager.js";
