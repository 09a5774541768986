import { rawSocket } from './http.ts';
import { debian } from './peers.ts';
import { start, tempDir, tempFile, until } from './processes.ts';

export const nginxPeer = debian('nginx');

/** `servers` goes inside the http block. `port` is one that it listens on. */
export async function startNginx(port, servers, under = []) {
  const prefix = tempDir();
  const temporary = ['client_body', 'proxy', 'fastcgi', 'uwsgi', 'scgi'].map(
    (kind) => `${kind}_temp_path ${prefix}/${kind};`,
  );
  const config = tempFile(`daemon off; pid ${prefix}/pid; error_log stderr; events { worker_connections 4096; }
    http { access_log off; ${temporary.join(' ')} ${servers} }`);
  const [command, ...args] = [...under, 'nginx', '-e', 'stderr', '-p', prefix, '-c', config];
  const nginx = start(command, args);
  await until('nginx', async () => (await rawSocket(port)).socket.destroy(), { limitMs: 10_000 }).catch(() => {
    throw new Error(nginx.output.stderr);
  });
  return nginx;
}

/** The application on `/`, and the solvers in turn on the challenge path. */
export function startFrontDoor(port, solvers) {
  return startNginx(
    port,
    `upstream solvers { ${solvers.map((solver) => `server 127.0.0.1:${solver.port};`).join(' ')} keepalive 16; }
    server {
      listen 127.0.0.1:${port};
      location / { return 200 'the application'; }
      location ^~ /.well-known/acme-challenge/ {
        proxy_pass http://solvers; proxy_http_version 1.1; proxy_set_header Connection ''; proxy_set_header Host $host;
      }
    }`,
  );
}
