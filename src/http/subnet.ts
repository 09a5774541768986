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

export function inSubnets(subnets: Subnet[]): (address: string) => boolean {
  const list = new BlockList();
  for (const { address, bits } of subnets) list.addSubnet(address, bits, familyOf(address));
  return (address) => list.check(address, familyOf(address));
}
