import type { InputError } from './finding.js'

export interface Token {
  readonly kind: 'word' | 'string' | 'number' | 'mark' | 'end'
  /** As it is written, so a string has its quotes. */
  readonly text: string
  readonly start: number
  readonly beginsLine: boolean
}

const GAP = /(?:\s+|\/\/.*|\/\*[\s\S]*?\*\/)*/y
const TOKEN =
  /([\p{ID_Start}_$][\p{ID_Continue}$]*)|('(?:[^'\\\r\n]|\\.)*'|"(?:[^"\\\r\n]|\\.)*")|(\.?\d(?:[eE][-+]|[\w.])*)|[\s\S]|$/uy
const ESCAPE = /\\(?:u\{([\da-f]+)\}|u([\da-f]{4})|x([\da-f]{2})|(.))/giu
const CONTROLS: Readonly<Record<string, string>> = {
  b: '\b',
  f: '\f',
  n: '\n',
  r: '\r',
  t: '\t',
  v: '\v',
  0: '\0',
}
const CLOSERS = new Map(Object.entries({ '{': '}', '[': ']', '(': ')', '<': '>' }))

/**
 * Walks the tokens of a generated file, past whatever spaces and comments a formatter has left. It knows no regular
 * expression or template, since that file has none.
 */
export class Tokens {
  #next: Token

  /** `refuse` makes the error for a token that has no place where it stands. */
  constructor(
    private readonly source: string,
    readonly refuse: (token: Token) => InputError,
  ) {
    this.#next = this.#readFrom(0)
  }

  peek(): Token {
    return this.#next
  }

  take(): Token {
    const token = this.#next
    if (token.kind === 'end') throw this.refuse(token)
    this.#next = this.#readFrom(token.start + token.text.length)
    return token
  }

  /** Takes the next token if it is `text`. */
  accept(text: string): boolean {
    return this.#next.text === text && Boolean(this.take())
  }

  expect(...texts: string[]): void {
    for (const text of texts) if (!this.accept(text)) throw this.refuse(this.#next)
  }

  /** Takes a token, and if that opens a bracket, all up to the one that closes it. */
  skip(): void {
    const token = this.take()
    const closer = CLOSERS.get(token.text)
    if (closer) while (!this.accept(closer)) this.skip()
    else if (/^[}\])>]$/.test(token.text)) throw this.refuse(token)
  }

  /** Takes a string literal, and gives its value. */
  string(): string {
    const token = this.take()
    if (token.kind !== 'string') throw this.refuse(token)
    return token.text.slice(1, -1).replace(ESCAPE, (_, point, unit, byte, other) => {
      if (other !== undefined) return CONTROLS[other] ?? other
      const code = Number.parseInt(point ?? unit ?? byte, 16)
      if (code > 0x10ffff) throw this.refuse(token)
      return String.fromCodePoint(code)
    })
  }

  /** Takes a number literal, and gives its value. */
  number(): number {
    const token = this.take()
    const value = token.kind === 'number' ? Number(token.text.replaceAll('_', '')) : Number.NaN
    if (Number.isNaN(value)) throw this.refuse(token)
    return value
  }

  #readFrom(from: number): Token {
    GAP.lastIndex = from
    const gap = (GAP.exec(this.source) as RegExpExecArray)[0]
    const start = from + gap.length
    TOKEN.lastIndex = start
    const match = TOKEN.exec(this.source) as RegExpExecArray
    const kind = match[1] ? 'word' : match[2] ? 'string' : match[3] ? 'number' : match[0] ? 'mark' : 'end'
    return { kind, text: match[0], start, beginsLine: gap.includes('\n') }
  }
}
