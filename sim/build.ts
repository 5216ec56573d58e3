import { execFile } from 'node:child_process'
import { mkdir, mkdtemp, readFile, rm, writeFile } from 'node:fs/promises'
import { join } from 'node:path'
import { promisify } from 'node:util'
import { transformSync } from 'oxc-transform'
import type { Fence } from './fences.js'
import { findMarkers, type Marker, mismatches, replaceMarked } from './markers.js'

const exec = promisify(execFile)

export interface Outcome {
  readonly passed: boolean
  readonly output: string
}

/** Compiles the one source file that holds a fence's marker, with the fence taken out. */
export function compileWithout(
  { name, put }: Fence,
  markers: readonly Marker[],
): { file: string; code: string } {
  const named = markers.filter((marker) => marker.name === name)
  const [marker] = named
  if (!marker || named.length > 1) throw new Error(mismatches([name], named).join('\n'))
  // Imports are treated as tsc treats them under `verbatimModuleSyntax`, so modules load in the same order.
  const { code, errors } = transformSync(marker.file, replaceMarked(marker, put), {
    typescript: { onlyRemoveTypeImports: true },
  })
  if (errors[0]) {
    const place = `${marker.file}:${marker.line}`
    throw new Error(`The edit for "${name}" does not compile at ${place}: ${errors[0].message}`)
  }
  return { file: marker.file, code }
}

/** A private build of the simulator and the library, which a test may damage. */
export class Build {
  private constructor(
    private readonly folder: string,
    private readonly markers: readonly Marker[],
  ) {}

  static async create(root: string): Promise<Build> {
    // Inside the package, so that it finds the dependencies.
    await mkdir(join(root, '.cache'), { recursive: true })
    const folder = await mkdtemp(join(root, '.cache', 'sim-'))
    const tsc = join(root, 'node_modules', 'typescript', 'bin', 'tsc')
    await exec(process.execPath, [tsc, '-p', join(root, 'sim'), '--outDir', folder, '--noCheck'])
    return new Build(folder, findMarkers(root))
  }

  simulate(...args: string[]): Promise<Outcome> {
    return exec(process.execPath, [join(this.folder, 'sim', 'main.js'), ...args], {
      maxBuffer: 2 ** 26,
    }).then(
      ({ stdout }) => ({ passed: true, output: stdout }),
      ({ stdout, stderr }) => ({ passed: false, output: stdout + stderr }),
    )
  }

  /** Runs `use` with a fence taken out. One at a time. */
  async without<T>(fence: Fence, use: () => Promise<T>): Promise<T> {
    const edited = compileWithout(fence, this.markers)
    const path = join(this.folder, edited.file.replace(/\.ts$/, '.js'))
    const code = await readFile(path, 'utf8')
    await writeFile(path, edited.code)
    try {
      return await use()
    } finally {
      await writeFile(path, code)
    }
  }

  remove(): Promise<void> {
    return rm(this.folder, { recursive: true, force: true })
  }
}
