import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { must, tempDir } from './processes.ts';

/** A self-signed certificate, which is its own CA. */
export async function selfSigned(altNames = 'DNS:localhost,IP:127.0.0.1') {
  const directory = tempDir();
  const [certFile, keyFile] = [join(directory, 'tls.crt'), join(directory, 'tls.key')];
  const key = ['-newkey', 'ec', '-pkeyopt', 'ec_paramgen_curve:P-256', '-nodes', '-keyout', keyFile];
  await must('openssl', [
    'req',
    '-x509',
    ...key,
    '-out',
    certFile,
    '-subj',
    '/CN=test',
    '-addext',
    `subjectAltName=${altNames}`,
  ]);
  return { certFile, keyFile, cert: readFileSync(certFile, 'utf8'), key: readFileSync(keyFile, 'utf8') };
}
