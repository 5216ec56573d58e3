import { createJiti } from 'jiti'
// Only its description of ESTree, which Babel's `estree` plugin follows but for one name: see below.
import type * as ESTree from 'oxc-parser'
import { InputError } from './finding.js'
import { lineAt, refuseMergeMarkers } from './json-file.js'

export type { ESTree }

type Parse = (text: string, options: object) => { program: ESTree.Program }

let babel: Parse | undefined

/** jiti has Babel built in, and Babel hands its parser to any plugin that offers to parse in its place. */
function babelParser(): Parse {
  const parserOverride = (_text: string, _options: object, parse: Parse): void => {
    babel = parse
  }
  const options = { source: '', filename: 'empty.js', babel: { plugins: [{ parserOverride }] } }
  if (!babel) createJiti(import.meta.url, { fsCache: false }).transform(options)
  return babel as Parse
}

/** Parses TypeScript or JavaScript, as the extension of `name` says, and runs none of it. */
export function parseSource(name: string, text: string, keepsParentheses = false): ESTree.Program {
  const parse = babelParser()
  const plugins = [
    'estree',
    'decorators-legacy',
    ...(/tsx?$/.test(name) ? ['typescript'] : []),
    ...(name.endsWith('ts') ? [] : ['jsx']),
  ]
  try {
    const options = { plugins, attachComment: false, createParenthesizedExpressions: keepsParentheses }
    return parse(text, { ...options, sourceType: 'module' }).program
  } catch (cause) {
    refuseMergeMarkers(name, text)
    const { message, pos = 0 } = cause as Error & { pos?: number }
    const why = message.replace(/\.? \(\d+:\d+\)$/, '')
    throw new InputError(`${name}:${lineAt(text, pos)} cannot be parsed: ${why}.`)
  }
}

export function hasTypeArguments(call: ESTree.CallExpression): boolean {
  return Boolean(call.typeArguments ?? Object(call).typeParameters)
}

/** A node and all that are below it, in the order of the source. */
export function nodesIn(node: object): ESTree.Node[] {
  const children = Object.values(node).filter((it) => typeof it === 'object' && it !== null)
  return [...('type' in node ? [node as ESTree.Node] : []), ...children.flatMap(nodesIn)]
}
