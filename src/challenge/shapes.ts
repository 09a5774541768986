import * as v from 'valibot';
import { parsedBy } from '../shape/shape.ts';
import { parsePattern } from './pattern.ts';

const value = { keyAuthorization: v.string(), ttlSeconds: v.optional(v.number()) };

export const valueShape = v.strictObject(value);
export const inputShape = v.strictObject({ domain: v.string(), token: v.optional(v.string()), ...value });
export const idShape = v.strictObject({ domain: v.string(), token: v.string() });

export const patternsShape = v.pipe(
  v.array(parsedBy(parsePattern)),
  v.minLength(1, 'needs at least one entry; ["*"] is all'),
  v.transform((patterns): ReadonlySet<string> => new Set(patterns)),
);
