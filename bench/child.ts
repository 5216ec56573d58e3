import type { ChildProcess, Serializable } from 'node:child_process'

/** The child's next message. Rejects if it exits first. */
export function reply<T>(child: ChildProcess): Promise<T> {
  return new Promise((resolve, reject) => {
    const died = (): void => reject(new Error(`This process ended early: ${child.spawnargs.join(' ')}`))
    if (!child.connected) return died()
    child.once('exit', died).once('message', (message) => {
      child.off('exit', died)
      resolve(message as T)
    })
  })
}

/** Sends a message to a child that answers each with one of its own. */
export function ask<T>(child: ChildProcess, message: Serializable): Promise<T> {
  if (child.connected) child.send(message)
  return reply(child)
}
