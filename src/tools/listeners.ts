/** Tells whether processes wait for clients, from the tables of proc_net(5). */
import { descriptorsOf, readAbout } from "./processes.ts";

interface Socket {
  port: number;
  user: string;
  name: string;
}

const LISTENING = "0A";
const UNCONNECTED = "07";
const USUAL_CLIENT_PORTS = [32768, 60999];

/** The tables are the process's own, since it may have a network namespace. */
function socketsIn(pid: number, protocol: string, wanted: string): Socket[] {
  return [protocol, `${protocol}6`]
    .flatMap((table) => readAbout(pid, `net/${table}`).split("\n"))
    .flatMap((row) => {
      const [, address = "", , state, , , , user = "", , inode] = row.trim().split(/\s+/);
      return state === wanted
        ? [{ port: Number.parseInt(address.slice(-4), 16), user, name: `socket:[${inode}]` }]
        : [];
    });
}

/** A UDP server differs from a client only in that it has chosen its port. */
function isChosen(port: number): boolean {
  const [low = 0, high = 0] =
    readAbout("sys", "net/ipv4/ip_local_port_range").match(/\d+/g)?.map(Number) ?? USUAL_CLIENT_PORTS;
  return port < low || port > high;
}

/** The ports on which a process listens. */
export function listeningPorts(pid: number): number[] {
  const descriptors = descriptorsOf(pid);
  const user = /^Uid:\s+\d+\s+(\d+)/m.exec(readAbout(pid, "status"))?.[1];
  // In a container even root cannot see what another user has open, as after `su postgres`. That user's ports count.
  const isHidden = !descriptors.some(Boolean) && user !== String(process.geteuid?.());
  if (!isHidden && !descriptors.some((target) => target.startsWith("socket:"))) return [];
  return [
    ...socketsIn(pid, "tcp", LISTENING),
    ...socketsIn(pid, "udp", UNCONNECTED).filter(({ port }) => isChosen(port)),
  ]
    .filter((socket) => (isHidden ? socket.user === user : descriptors.includes(socket.name)))
    .map(({ port }) => port);
}
