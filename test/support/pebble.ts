import { http } from './http.ts';
import { debian } from './peers.ts';
import { freePort, start, tempFile, until } from './processes.ts';
import { selfSigned } from './tls.ts';

export const pebblePeer = debian('pebble', 'openssl');

/** A DNS server that gives every name `address`, until told otherwise. */
export async function startDns(address = '127.0.0.1') {
  const [server, management] = [`127.0.0.1:${await freePort()}`, `127.0.0.1:${await freePort()}`];
  const off = ['-defaultIPv6', '', '-http01', '', '-https01', '', '-tlsalpn01', ''];
  start('pebble-challtestsrv', ['-dns01', server, '-management', management, '-defaultIPv4', address, ...off], {
    keep: 1000,
  });
  const manage = (action, body) => http(`http://${management}/${action}`, { method: 'POST', body });
  await until('the DNS server', () => manage('clear-a', { host: 'none.example' }));
  return { server, manage };
}

/** Pebble, with validation on: it fetches each challenge three times from `httpPort`. */
export async function startPebble(httpPort, { address, env, config } = {}) {
  const [tls, dns, port] = [await selfSigned(), await startDns(address), await freePort()];
  const settings = {
    listenAddress: `127.0.0.1:${port}`,
    certificate: tls.certFile,
    privateKey: tls.keyFile,
    httpPort,
    tlsPort: 1,
    ...config,
  };
  const args = ['-config', tempFile(JSON.stringify({ pebble: settings })), '-dnsserver', dns.server];
  const pebble = { dns, ca: tls.cert, caFile: tls.certFile, directory: `https://localhost:${port}/dir` };
  pebble.start = async () => {
    // Nothing random unless a test asks: dehydrated gives up at the first rejected nonce, and certbot at the second.
    const steady = { PEBBLE_VA_NOSLEEP: '1', PEBBLE_AUTHZREUSE: '0', PEBBLE_WFE_NONCEREJECT: '0' };
    pebble.process = start('pebble', args, { env: { ...steady, ...env } });
    await until('Pebble', () => http(pebble.directory, { ca: tls.cert }));
  };
  pebble.flags = [
    '--directory',
    pebble.directory,
    '--directory-ca-file',
    tls.certFile,
    '--agree-tos',
    '--dns-server',
    dns.server,
    '--http-port',
    httpPort,
  ];
  await pebble.start();
  return pebble;
}
