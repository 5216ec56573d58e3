import { SchemaError } from '../base/errors.js'
import { shapeFromJson } from '../shape/serialize.js'
import type { Shape } from '../shape/shape.js'
import { InputError } from './finding.js'
import { type Token, Tokens } from './generated-file-tokens.js'
import { lineAt, refuseMergeMarkers } from './json-file.js'

/** Where the result of a `storedClass` call is exported. */
export interface ClassExport {
  /** As the generated file would import it. */
  readonly module: string
  readonly name: string
}

/** What `stillwarm.gen.ts` holds. */
export interface Generated {
  /** What `stillwarm generate` made of each wrapped function's type, by the name that `wrap` was given. */
  readonly types: ReadonlyMap<string, Shape>
  /** The old versions of numbered contracts, by name and number. */
  readonly versions: ReadonlyMap<string, ReadonlyMap<number, Shape>>
  /** What gives each class in those shapes its type, by the class's stored name. Any other class is `any`. */
  readonly classes: ReadonlyMap<string, ClassExport>
  /** Modules that are imported so that their `storedClass` calls have run. */
  readonly imports: readonly string[]
}

const FOREIGN =
  'has code that stillwarm did not write. Move that to another file, or restore this one from git.'
/** A type goes on in the next line if one of these stands on either side of the break. */
const JOINS_TYPES = /^[=|&.]$/

/**
 * Reads what `printGenerated` wrote, however a formatter or a linter has respelled it. Code that is not of our writing
 * is refused, since a rewrite would lose it. A parser of all TypeScript would add a fifth to the time of `generate`.
 */
export function parseGenerated(name: string, text: string): Generated {
  refuseMergeMarkers(name, text)
  const refuse = ({ start }: Token, why: string): InputError =>
    new InputError(`${name}:${lineAt(text, start)} ${why}`)
  const tokens = new Tokens(text, (token) =>
    refuse(token, token.kind === 'end' ? 'cannot be parsed: it ends too early.' : FOREIGN),
  )

  function shape(): Shape {
    if (tokens.accept('(')) return closing(tokens, shape())
    const call = tokens.peek()
    tokens.expect('storedShape')
    if (tokens.peek().text === '<') tokens.skip()
    tokens.expect('(')
    try {
      return shapeFromJson(closing(tokens, json(tokens)))
    } catch (cause) {
      throw cause instanceof SchemaError ? refuse(call, `cannot be used. ${cause.message}`) : cause
    }
  }

  function numbered(): Map<number, Shape> {
    const start = tokens.peek()
    const all = entries(tokens, shape)
    if (!all.every(([key]) => /^v[1-9]\d*$/.test(key))) throw tokens.refuse(start)
    return new Map(all.map(([key, it]) => [Number(key.slice(1)), it]))
  }

  let types: Generated['types'] = new Map()
  let versions: Generated['versions'] = new Map()
  let classes: Generated['classes'] = new Map()
  const imports: string[] = []
  while (tokens.peek().kind !== 'end') {
    if (tokens.accept(';')) continue
    if (tokens.accept('import')) {
      if (tokens.peek().kind === 'string') imports.push(tokens.string())
      else skipNamedImport(tokens)
      continue
    }
    tokens.expect('export')
    // A linter may turn an alias into an interface, or the other way round.
    if (tokens.accept('type') || tokens.accept('interface')) {
      if (tokens.accept('Classes')) classes = classesIn(tokens)
      else skipDeclaration(tokens)
      continue
    }
    tokens.expect('const')
    const part = tokens.take()
    if (!['types', 'versions'].includes(part.text)) throw tokens.refuse(part)
    tokens.expect('=')
    if (part.text === 'types') types = new Map(entries(tokens, shape))
    else versions = new Map(entries(tokens, numbered))
  }
  return { types, versions, classes, imports }
}

/** Gives `value`, once the parenthesis around it has closed. */
function closing<T>(tokens: Tokens, value: T): T {
  tokens.accept(',')
  tokens.expect(')')
  return value
}

function json(tokens: Tokens): unknown {
  const { kind, text } = tokens.peek()
  if (kind === 'string') return tokens.string()
  if (text === '{') return Object.fromEntries(entries(tokens, () => json(tokens)))
  if (tokens.accept('[')) return listUpTo(']', tokens, () => json(tokens))
  if (kind === 'word' && /^(true|false|null)$/.test(text)) return JSON.parse(tokens.take().text)
  return tokens.accept('-') ? -tokens.number() : tokens.number()
}

function entries<T>(tokens: Tokens, value: () => T): [string, T][] {
  tokens.expect('{')
  return listUpTo('}', tokens, () => [keyOf(tokens), value()])
}

function listUpTo<T>(closer: string, tokens: Tokens, item: () => T): T[] {
  const items: T[] = []
  while (!tokens.accept(closer)) {
    items.push(item())
    if (tokens.peek().text !== closer) tokens.expect(',')
  }
  return items
}

/** Takes a property's name and its colon. */
function keyOf(tokens: Tokens): string {
  const isComputed = tokens.accept('[')
  const { kind } = tokens.peek()
  const key =
    isComputed || kind === 'string'
      ? tokens.string()
      : kind === 'word'
        ? tokens.take().text
        : String(tokens.number())
  if (isComputed) tokens.expect(']')
  tokens.expect(':')
  return key
}

function skipNamedImport(tokens: Tokens): void {
  if (tokens.peek().text === '{') tokens.skip()
  tokens.expect('from')
  tokens.string()
}

/** The types are made anew from the shapes, so only their end matters: a semicolon, or a line that does not continue. */
function skipDeclaration(tokens: Tokens): void {
  for (;;) {
    const last = tokens.peek()
    tokens.skip()
    const { kind, text, beginsLine } = tokens.peek()
    const isJoined = JOINS_TYPES.test(last.text) || JOINS_TYPES.test(text)
    // An interface's brace may have a line of its own.
    const isBody = text === '{' && last.kind === 'word'
    if (kind === 'end' || text === ';' || text === 'export' || (beginsLine && !isJoined && !isBody)) return
  }
}

/** Each member reads `Decimal: typeof import('./classes.js').decimal`. */
function classesIn(tokens: Tokens): Map<string, ClassExport> {
  const classes = new Map<string, ClassExport>()
  tokens.accept('=')
  tokens.expect('{')
  while (!tokens.accept('}')) {
    const key = keyOf(tokens)
    tokens.expect('typeof', 'import', '(')
    const module = closing(tokens, tokens.string())
    tokens.expect('.')
    classes.set(key, { module, name: tokens.take().text })
    if (!tokens.accept(',')) tokens.accept(';')
  }
  return classes
}
