const LINE_FEED = 10
const QUOTE = 34
const PLUS = 43
const MINUS = 45
const POINT = 46
const ZERO = 48
const BACKSLASH = 92
const LETTER_E = 101

/**
 * V8 keeps a whole text alive for a slice of it. So strings are cut from pieces no larger than this, or a
 * caller who keeps one id would keep a large value's text.
 */
const LARGEST_PIECE = 2048

/** So many digits add up with no rounding. */
export const EXACT_DIGITS = 15

// biome-ignore lint/suspicious/noControlCharactersInRegex: these are what JSON escapes
const NEEDS_ESCAPE = /["\\\x00-\x1f\ud800-\udfff]/

/** A string as `Cursor.string` reads it: JSON's, less the opening quote. */
export function writeString(value: string): string {
  return NEEDS_ESCAPE.test(value) ? JSON.stringify(value).slice(1) : `${value}"`
}

/**
 * A place in a payload. It only moves forwards, and throws where it cannot, so no bytes make a reader loop.
 *
 * Numbers and punctuation are read from the bytes. Decoding bytes to text costs as much as cutting six strings from
 * a text, so it is done a piece at a time. Only strings and lines may hold more than ASCII, which lets the cursor
 * keep its place in both.
 */
export class Cursor {
  private piece = ''
  /** Where the piece ends in the bytes. */
  private pieceEnd = 0
  /** `at`, less this, is the same place in the piece. */
  private shift = 0
  /** The place in the piece of its next backslash, or else its length. */
  private nextEscape = 0

  constructor(
    private readonly bytes: Buffer,
    public at: number,
    readonly end: number,
  ) {
    this.nextPiece()
  }

  peek(): number {
    return this.bytes[this.at] as number
  }

  /** Whether these bytes stand one place ahead. */
  isBefore(expected: Uint8Array): boolean {
    const { bytes, at } = this
    for (let index = 0; index < expected.length; index++) {
      if (bytes[at + 1 + index] !== expected[index]) return false
    }
    return at + expected.length < this.end
  }

  /** From after a string's opening quote to after its closing one. */
  string(): string {
    const start = this.at - this.shift
    const end = this.piece.indexOf('"', start)
    return end < 0 || end > this.nextEscape ? this.awkwardString() : this.cut(start, end, QUOTE)
  }

  number(): number {
    const { bytes, at: start, end } = this
    let value = 0
    let at = start
    let code = 0
    for (; at < end; at++) {
      code = bytes[at] as number
      if (code < ZERO || code > ZERO + 9) break
      value = value * 10 + (code - ZERO)
    }
    if (at === start || at - start > EXACT_DIGITS || code === POINT || code === LETTER_E)
      return this.awkwardNumber()
    this.at = at
    return value
  }

  /** Up to and past a line feed, which JSON text never holds. */
  line(): string {
    const start = this.at - this.shift
    const end = this.piece.indexOf('\n', start)
    if (end >= 0 && end < this.nextEscape) return this.cut(start, end, LINE_FEED)
    return this.takeText(this.find(LINE_FEED, this.at))
  }

  finish(): void {
    if (this.at !== this.end) throw damaged()
  }

  /** A part of the piece that ends at `closer`. In the bytes it is as long, or longer if it is not all ASCII. */
  private cut(start: number, end: number, closer: number): string {
    let at = this.at + end - start
    if (this.bytes[at] !== closer) {
      at = this.find(closer, at)
      this.shift = at - end
    }
    this.at = at + 1
    return this.piece.slice(start, end)
  }

  /** A string that has an escape, or does not end in this piece. */
  private awkwardString(): string {
    const { bytes } = this
    let end = this.find(QUOTE, this.at)
    if (bytes[end - 1] === BACKSLASH) {
      end = this.at
      while (end < this.end && bytes[end] !== QUOTE) end += bytes[end] === BACKSLASH ? 2 : 1
      if (end >= this.end) throw damaged()
    }
    if (end >= this.pieceEnd && end - this.at < LARGEST_PIECE) {
      this.nextPiece()
      return this.string()
    }
    const text = this.takeText(end)
    return text.includes('\\') ? JSON.parse(`"${text}"`) : text
  }

  /** A number that has a sign, a fraction or an exponent, or is long. */
  private awkwardNumber(): number {
    const { bytes, at: start } = this
    const sign = bytes[start] === MINUS ? -1 : 1
    let whole = 0
    let digits = 0
    let scale = 0
    let isDecimal = true
    let at = sign < 0 ? start + 1 : start
    for (; at < this.end; at++) {
      const code = bytes[at] as number
      if (code >= ZERO && code <= ZERO + 9) {
        whole = whole * 10 + (code - ZERO)
        digits++
        scale *= 10
      } else if (code === POINT && scale === 0) scale = 1
      else if (code === LETTER_E || code === MINUS || code === PLUS) isDecimal = false
      else break
    }
    // Both operands are exact, so the division rounds just as parsing the text would.
    const isExact = isDecimal && digits <= EXACT_DIGITS
    const value = isExact ? (sign * whole) / (scale || 1) : Number(this.textTo(at))
    if (digits === 0 || Number.isNaN(value)) throw damaged()
    this.at = at
    return value
  }

  /** The text up to this place in the bytes. */
  private textTo(end: number): string {
    const { at, shift, piece, pieceEnd } = this
    const isBytePerCharacter = pieceEnd - shift === piece.length
    return isBytePerCharacter && end <= pieceEnd ? piece.slice(at - shift, end - shift) : this.decode(end)
  }

  /** As `textTo`, and moves past the quote or line feed that stands at that place. */
  private takeText(end: number): string {
    const text = this.textTo(end)
    this.shift += end - this.at - text.length
    this.at = end + 1
    if (this.at > this.pieceEnd) this.nextPiece()
    else this.findEscape()
    return text
  }

  private nextPiece(): void {
    this.pieceEnd = Math.min(this.end, this.at + LARGEST_PIECE)
    this.piece = this.decode(this.pieceEnd)
    this.shift = this.at
    this.findEscape()
  }

  private decode(end: number): string {
    // With no encoding named, Node takes UTF-8 and skips looking it up.
    return this.bytes.toString(undefined, this.at, end)
  }

  private findEscape(): void {
    const found = this.piece.indexOf('\\', this.at - this.shift)
    this.nextEscape = found < 0 ? this.piece.length : found
  }

  private find(byte: number, from: number): number {
    const at = this.bytes.indexOf(byte, from)
    if (at < 0 || at >= this.end) throw damaged()
    return at
  }
}

export function damaged(): Error {
  return new SyntaxError('The payload is damaged.')
}
