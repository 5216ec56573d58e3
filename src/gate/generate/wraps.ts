import { realpathSync } from 'node:fs'
import { dirname, isAbsolute, join } from 'node:path'
import { packageOf } from '../generated-file.js'
import { readJson } from '../json-file.js'
import {
  isInstalled,
  type Node,
  type Program,
  type SourceFile,
  type Type,
  type TypeSymbol,
} from './compiler.js'

export const DECORATOR = 'Cached'

/** A call of `client.wrap`, or a use of the NestJS decorator. */
export interface Wrap {
  readonly call: Node
  /** An `unsure` call is on something of no known type, and may be another library's. */
  readonly kind: 'generated' | 'described' | 'unsure'
  /** `undefined` if it is not one known string. */
  readonly name: string | undefined
  /** The function, or the method. */
  readonly fn: Node
  /** The file that declares the client, unless that is in an installed package. */
  readonly clientFile: string | undefined
}

/** Our wraps in a file, in order. Those that are `described` have a schema or a contract. */
export function wrapsIn(program: Program, file: SourceFile): Wrap[] {
  const { SyntaxKind: is } = program.enums
  const wraps: Wrap[] = []
  function visit(node: Node): void {
    if (node.kind === is.CallExpression) {
      const wrap = (node.parent.kind === is.Decorator ? asDecorator : asCall)(program, node)
      if (wrap) wraps.push(wrap)
    }
    node.forEachChild(visit)
  }
  visit(file)
  return wraps
}

function asCall(program: Program, call: Node): Wrap | undefined {
  const callee = call.expression as Node
  const isMember = callee.kind === program.enums.SyntaxKind.PropertyAccessExpression
  if ((isMember ? callee.name : callee)?.text !== 'wrap') return undefined
  const [name, fn, options] = call.arguments ?? []
  if (!name || !fn) return undefined
  const type = program.checker.getTypeAtLocation(callee)
  const isUnsure = isMember && Boolean(type.flags & program.enums.TypeFlags.Any)
  if (!isUnsure && !ourModuleOf(program, type)) return undefined
  const clientFile = isMember ? declaringFile(program, callee.expression as Node) : undefined
  return { call, fn, clientFile, ...readArguments(program, name, options, isUnsure) }
}

function asDecorator(program: Program, call: Node): Wrap | undefined {
  const [name, options] = call.arguments ?? []
  const fn = call.parent.parent
  if (!name || fn.kind !== program.enums.SyntaxKind.MethodDeclaration) return undefined
  const type = program.checker.getTypeAtLocation(call.expression as Node)
  const isUnsure = Boolean(type.flags & program.enums.TypeFlags.Any) && call.expression?.text === DECORATOR
  if (!isUnsure && !ourModuleOf(program, type)?.includes('/nestjs/cached.')) return undefined
  return { call, fn, clientFile: undefined, ...readArguments(program, name, options, isUnsure) }
}

function readArguments(
  program: Program,
  first: Node,
  options: Node | undefined,
  isUnsure: boolean,
): Pick<Wrap, 'kind' | 'name'> {
  const { checker, enums } = program
  const type = first.kind === enums.SyntaxKind.StringLiteral ? undefined : checker.getTypeAtLocation(first)
  const name = !type
    ? first.text
    : type.flags & enums.TypeFlags.StringLiteral
      ? String(type.value)
      : undefined
  const isContract = type && checker.getPropertyOfType(type, '~history')
  if (isContract || (options && hasSchema(program, options))) return { name, kind: 'described' }
  return { name, kind: isUnsure ? 'unsure' : 'generated' }
}

function hasSchema(program: Program, options: Node): boolean {
  const { checker, enums } = program
  // To ask for a literal's type would have the compiler check the whole call.
  if (options.properties?.every(({ name }) => name?.text !== undefined && name.text !== 'schema'))
    return false
  const schema = checker.getPropertyOfType(checker.getTypeAtLocation(options), 'schema')
  if (!schema || schema.flags & enums.SymbolFlags.Optional) return false
  return !((program.typesOf([schema])[0] as Type).flags & enums.TypeFlags.Undefined)
}

const modules = new WeakMap<Type, string | undefined>()

/** The file that declares a function, if that is stillwarm's, wherever it is installed and under whatever alias. */
function ourModuleOf(program: Program, fn: Type): string | undefined {
  if (modules.has(fn)) return modules.get(fn)
  const { checker, enums } = program
  // The `wrap` of `client?.wrap` may be undefined.
  const defined = fn.flags & enums.TypeFlags.Union ? checker.getNonNullableType(fn) : fn
  const [signature] = checker.getSignaturesOfType(defined, enums.SignatureKind.Call)
  const file = signature && program.fileOf(signature)
  const folder = file && isAbsolute(file) && packageOf(dirname(file))
  const manifest = folder && join(folder, 'package.json')
  modules.set(fn, Object(manifest && readJson(manifest, manifest)).name === 'stillwarm' ? file : undefined)
  return modules.get(fn)
}

const declaringFiles = new WeakMap<TypeSymbol, string | undefined>()

function declaringFile(program: Program, client: Node): string | undefined {
  const { checker, enums } = program
  const named = checker.getSymbolAtLocation(client)
  if (!named) return undefined
  if (!declaringFiles.has(named)) {
    const symbol = named.flags & enums.SymbolFlags.Alias ? checker.getAliasedSymbol(named) : named
    const path = program.declarationsOf(symbol)[0]?.path
    // TypeScript 7 gives paths in lower case where the disk ignores case.
    declaringFiles.set(named, path && !isInstalled(path) ? realpathSync.native(path) : undefined)
  }
  return declaringFiles.get(named)
}
