import { LineCounter, parseAllDocuments } from 'yaml';
import { messageOf, printable, SolverError } from '../errors/error.ts';

/** One YAML or JSON document. Errors give the line but not its text, which could be a secret. */
export function parseYaml(text: string): unknown {
  const lineCounter = new LineCounter();
  try {
    const documents = parseAllDocuments(text, { lineCounter, prettyErrors: false, merge: true, logLevel: 'error' });
    const [fault] = documents.flatMap((document) => document.errors);
    if (fault) throw new Error(`line ${lineCounter.linePos(fault.pos[0]).line}: ${fault.message.split(': ')[0]}`);
    const values = documents.map((document) => document.toJS()).filter((value) => value !== null);
    if (values.length !== 1) throw new Error(values.length ? 'it holds several documents' : 'it is empty');
    return values[0];
  } catch (cause) {
    const why = printable(messageOf(cause), 200);
    const hint = /alias/i.test(why) ? ' (put quotes around a value that starts with *)' : '';
    throw new SolverError('invalid_file', `cannot be read as YAML or JSON: ${why}${hint}`, { cause });
  }
}
