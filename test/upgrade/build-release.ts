import { execFileSync } from 'node:child_process'
import { mkdirSync, rmSync } from 'node:fs'
import { resolve } from 'node:path'

/** The commit of 0.1.0, which the working tree must be able to share a fleet with. */
const COMMIT = '91b669d'

/** Inside the package, so that the release finds its dependencies in the working tree's node_modules. */
export const RELEASE_FOLDER = resolve('.cache', `release-${COMMIT}`)

/** Builds the release from git history. Vitest runs this once, before the tests. */
export function setup(): void {
  checkHistory()
  rmSync(RELEASE_FOLDER, { recursive: true, force: true })
  mkdirSync(RELEASE_FOLDER, { recursive: true })
  const archive = resolve(RELEASE_FOLDER, 'source.tar')
  execFileSync('git', ['archive', '--output', archive, COMMIT, 'package.json', 'tsconfig.json', 'src'])
  execFileSync('tar', ['-xf', archive, '-C', RELEASE_FOLDER])
  // Unchecked, because a later compiler or later typings may object to code that can no longer change.
  const tsc = resolve('node_modules', 'typescript', 'bin', 'tsc')
  execFileSync(process.execPath, [tsc, '-p', RELEASE_FOLDER, '--noCheck'], { stdio: 'inherit' })
}

function checkHistory(): void {
  try {
    execFileSync('git', ['cat-file', '-e', `${COMMIT}^{commit}`], { stdio: 'pipe' })
  } catch (cause) {
    throw new Error(
      `The upgrade tests build commit ${COMMIT}, which git cannot find here. Run them in a clone with its history: in a shallow one, run \`git fetch --unshallow\` first.`,
      { cause },
    )
  }
}
