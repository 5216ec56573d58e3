// A marker is a comment that names a piece of the library, so that a fence can replace that piece:
//
// - A line comment, `@fence some-name` on a line of its own, marks the statement, property or method below.
// - A block comment with the same text marks the largest expression that starts right after it. A `&&`, `||`,
//   `??` or `?:` that merely starts there does not count, so that a first operand can be marked.
import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import { type Comment, parseSync } from 'oxc-parser'
import { globSync } from 'tinyglobby'

/** A node of the syntax tree. The offsets are indexes into the source text. */
interface Node {
  readonly type: string
  readonly start: number
  readonly end: number
}

export interface Marker {
  readonly name: string
  /** From the root of the project. */
  readonly file: string
  readonly line: number
  /** The text of the whole file. */
  readonly source: string
  readonly node: Node
}

const STATEMENT = /(Statement|Declaration)$/
const MEMBER = /^(Property|PropertyDefinition|MethodDefinition)$/
const NOT_COUNTED_INLINE = /^(LogicalExpression|ConditionalExpression)$/

/** Every marker in the library. */
export function findMarkers(root: string): Marker[] {
  return globSync('src/**/*.ts', { cwd: root, ignore: ['**/*.test.ts', '**/*.test-d.ts'] })
    .sort()
    .flatMap((file) => markersIn(file, readFileSync(join(root, file), 'utf8')))
}

/** Throws if a marker is malformed, or has nothing to mark. */
export function markersIn(file: string, source: string): Marker[] {
  if (!source.includes('@fence')) return []
  const { program, comments, errors } = parseSync(file, source)
  if (errors[0]) throw new Error(`${file} does not parse: ${errors[0].message}`)
  const nodes = [...nodesUnder(program.body)]

  return comments
    .filter(({ value }) => /^[\s*]*@fence\b/.test(value))
    .map((comment) => {
      const linesBefore = source.slice(0, comment.start).split('\n')
      const line = linesBefore.length
      const refuse = (advice: string): never => {
        throw new Error(`${file}:${line}: ${advice}`)
      }
      const name =
        /^ @fence ([a-z0-9]+(?:-[a-z0-9]+)*) ?$/.exec(comment.value)?.[1] ??
        refuse('a marker is "@fence", then one name in lower case with hyphens, and nothing else.')
      const start = codeAfter(comment, comments, source)
      const candidates = nodes.filter((node) => node.start === start)

      if (comment.type === 'Block') {
        const node =
          candidates.find(({ type }) => !STATEMENT.test(type) && !NOT_COUNTED_INLINE.test(type)) ??
          refuse(`no expression starts right after the marker "${name}".`)
        return { name, file, line, source, node }
      }
      if (linesBefore.at(-1)?.trim()) refuse(`put the marker "${name}" on a line of its own.`)
      const node =
        candidates.find(({ type }) => STATEMENT.test(type) || MEMBER.test(type)) ??
        refuse(`no statement, property or method follows the marker "${name}".`)
      return { name, file, line, source, node }
    })
}

/** What is wrong between the listed names and the markers. Each name needs one marker, and each marker a name. */
export function mismatches(names: readonly string[], markers: readonly Marker[]): string[] {
  return [...new Set([...names, ...markers.map(({ name }) => name)])].flatMap((name) => {
    const places = markers.filter((it) => it.name === name).map(({ file, line }) => `${file}:${line}`)
    const listings = names.filter((it) => it === name).length
    if (listings === 0) return `"${name}" is marked at ${places.join(' and ')}, but not in sim/fences.ts.`
    if (listings > 1) return `"${name}" is in sim/fences.ts ${listings} times.`
    if (places.length === 0) return `"${name}" is in sim/fences.ts, but has no marker in src/.`
    return places.length > 1 ? `"${name}" has several markers: ${places.join(' and ')}.` : []
  })
}

/** The marker's file, with `put` in place of the marked node. In `put`, `$&` is the node's own text. */
export function replaceMarked({ source, node }: Marker, put: string): string {
  const before = source.slice(0, node.start)
  const after = source.slice(node.end)
  if (put === '' && node.type === 'Property') return before + after.replace(/^\s*,/, '')
  // If the body of an `if` or a loop were simply gone, the next statement would take its place.
  if (put === '' && STATEMENT.test(node.type)) return `${before};${after}`
  return before + put.replaceAll('$&', () => source.slice(node.start, node.end)) + after
}

/** Parents come before their children, so the first node found at an offset is the largest. */
function* nodesUnder(value: unknown): Generator<Node> {
  if (typeof value !== 'object' || value === null) return
  if ('type' in value && 'start' in value) yield value as Node
  for (const child of Object.values(value)) yield* nodesUnder(child)
}

/** The offset of the first code after a comment, past white space and other comments. */
function codeAfter({ end }: Comment, comments: readonly Comment[], source: string): number {
  const offset = source.length - source.slice(end).trimStart().length
  const next = comments.find(({ start }) => start === offset)
  return next ? codeAfter(next, comments, source) : offset
}
