/** Tells whether processes wait for connections, from the tables of proc_net(5). */
import { descriptorsOf, readAbout } from "./processes.ts";

const LISTENING = "0A";

/** The TCP ports on which a process listens. The tables are its own, since it may have a network namespace. */
export function listeningPorts(pid: number): number[] {
  const sockets = new Set(descriptorsOf(pid).filter((target) => target.startsWith("socket:")));
  if (sockets.size === 0) return [];
  return ["tcp", "tcp6"]
    .flatMap((table) => readAbout(pid, `net/${table}`).split("\n"))
    .flatMap((row) => {
      const [, address = "", , state, , , , , , inode] = row.trim().split(/\s+/);
      const isOpen = state === LISTENING && sockets.has(`socket:[${inode}]`);
      return isOpen ? [Number.parseInt(address.slice(-4), 16)] : [];
    });
}
