import assert from 'node:assert/strict';
import { createPrivateKey, X509Certificate } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';

export const namesIn = (pem) =>
  new X509Certificate(pem).subjectAltName
    .split(', ')
    .map((entry) => entry.replace(/^[^:]+:/, ''))
    .sort();

/** The certificate in a folder, once it is shown to match the key beside it. */
export function pairIn(...folder) {
  const [pem, key] = ['fullchain', 'privkey'].map((file) => readFileSync(join(...folder, `${file}.pem`), 'utf8'));
  const leaf = new X509Certificate(pem);
  assert.ok(leaf.checkPrivateKey(createPrivateKey(key)), 'the key and the chain do not match');
  return { leaf, names: namesIn(pem), serial: leaf.serialNumber };
}
