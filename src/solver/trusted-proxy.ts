import type { IncomingMessage } from 'node:http';
import { BlockList, isIP } from 'node:net';
import { quote, SolverError } from '../errors/error.ts';

export interface Subnet {
  address: string;
  bits: number;
}

const familyOf = (address: string): 'ipv4' | 'ipv6' => (address.includes(':') ? 'ipv6' : 'ipv4');

export function parseSubnet(text: string): Subnet {
  const [, address = '', length] = /^([^/]+)(?:\/(\d{1,3}))?$/.exec(text) ?? [];
  const most = familyOf(address) === 'ipv6' ? 128 : 32;
  const bits = Number(length ?? most);
  if (!isIP(address) || bits > most)
    throw new SolverError('usage', `${quote(text)} is not an IP address or CIDR range`);
  return { address, bits };
}

/** Reads the host from `header`, on connections from `proxies` only. */
export function forwardedHostFrom(header: string, proxies: Subnet[]): (request: IncomingMessage) => string | undefined {
  const name = header.toLowerCase();
  const trusted = new BlockList();
  for (const { address, bits } of proxies) trusted.addSubnet(address, bits, familyOf(address));
  return ({ headers, socket: { remoteAddress } }) => {
    const value = headers[name];
    if (typeof value !== 'string' || !remoteAddress || !trusted.check(remoteAddress, familyOf(remoteAddress))) return;
    // Proxies append, so only the last entry is the trusted one's own word.
    const last = value.slice(value.lastIndexOf(',') + 1).trim();
    return name === 'forwarded' ? /(?:^|;)\s*host="?([^";]+)/i.exec(last)?.[1] : last || undefined;
  };
}
