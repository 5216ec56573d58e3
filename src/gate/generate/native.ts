import { resolve } from 'node:path'
import type {
  Checker,
  Compiler,
  Declaration,
  Enums,
  Program,
  SourceFile,
  Type,
  TypeSymbol,
} from './compiler.js'

interface NativeChecker extends Checker {
  getTypeOfSymbol(symbols: readonly TypeSymbol[]): Type[]
  getIndexInfosOfType(type: Type): readonly { readonly keyType: Type; readonly valueType: Type }[]
}

interface NativeProject {
  readonly configFileName: string
  readonly checker: NativeChecker
  readonly program: {
    getSourceFile(path: string): SourceFile | undefined
    getSourceFileNames(): readonly string[]
  }
}

interface Snapshot {
  getProjects(): readonly NativeProject[]
  dispose(): void
}

interface Api {
  parseConfigFile(path: string): { fileNames: readonly string[] }
  createSnapshot?(changes: object): Snapshot
  /** What 7.0 has in place of `createSnapshot`. */
  updateSnapshot(changes: object): Snapshot
  close(): void
}

/** `typescript/sync`, with the `SyntaxKind` of `typescript/ast`. */
export interface NativeModule extends Enums {
  readonly API: { new (options: object): Api; readonly prototype: Api }
}

/** The compiler is a process of its own, and each question is a round trip to it. */
export function nativeCompiler(ts: NativeModule, cwd: string): Compiler {
  let files: ReadonlyMap<string, string> = new Map()
  // 7.0 cannot be handed an overlay, and asks about each file instead. `undefined` sends it to the disk.
  const fs = {
    readFile: (path: string) => files.get(resolve(path)),
    fileExists: (path: string) => files.has(resolve(path)) || undefined,
  }
  // The compiler is written in Go, and keeps nearly all that it allocates, so collecting often gains it little.
  process.env.GOGC ??= '200'
  const api = new ts.API('createSnapshot' in ts.API.prototype ? { cwd } : { cwd, fs })
  return {
    filesOf: (tsconfig) => api.parseConfigFile(tsconfig).fileNames,
    open(tsconfig, overlay, work) {
      files = overlay
      const openProjects = [tsconfig]
      const fileSystem = { kind: 'layer', files: Object.fromEntries(overlay) }
      const snapshot =
        api.createSnapshot?.({ openProjects, fileSystem }) ?? api.updateSnapshot({ openProjects })
      try {
        const project = snapshot.getProjects().find((it) => resolve(it.configFileName) === tsconfig)
        return work(adapt(ts, project as NativeProject))
      } finally {
        snapshot.dispose()
      }
    },
    close: () => api.close(),
  }
}

function adapt(enums: Enums, { program, checker }: NativeProject): Program {
  const symbolTypes = new Map<TypeSymbol, Type>()

  /** Rows that come from one table share their fields' symbols, so most are known already. */
  function typesOf(symbols: readonly TypeSymbol[]): Type[] {
    const unknown = symbols.filter((symbol) => !symbolTypes.has(symbol))
    const types = unknown.length > 0 ? checker.getTypeOfSymbol(unknown) : []
    for (const [at, symbol] of unknown.entries()) symbolTypes.set(symbol, types[at] as Type)
    return symbols.map((symbol) => symbolTypes.get(symbol) as Type)
  }

  return {
    enums,
    checker,
    fileNames: () => program.getSourceFileNames(),
    sourceFile: (path) => program.getSourceFile(path),
    typesOf,
    partsOf: (type) => (type as Type & { getTypes(): Type[] }).getTypes(),
    indexesOf: (type) =>
      checker.getIndexInfosOfType(type).map((it) => ({ keys: it.keyType, values: it.valueType })),
    mutableOf(type) {
      const aliased = type as Type & {
        getAliasSymbol(): TypeSymbol | undefined
        getAliasTypeArguments(): Type[]
      }
      return aliased.getAliasSymbol()?.name === 'Readonly' ? aliased.getAliasTypeArguments()[0] : undefined
    },
    elementFlagsOf: (tuple) =>
      (tuple as Type & { getTarget(): { elementFlags: number[] } }).getTarget().elementFlags,
    declarationsOf: (symbol) => (symbol as TypeSymbol & { declarations: Declaration[] }).declarations,
    fileOf: (signature) => (signature as { declaration?: Declaration }).declaration?.path,
  }
}
