import { Command, type Redis } from 'ioredis'
import type { Mget } from './ioredis-nodes.js'

/**
 * `mgetBuffer` for a client that the store made, and which is therefore of this copy of ioredis. A command's
 * constructor flattens its arguments, at a cost for each that shows in a hit, so the keys are put in afterwards.
 */
export const ownMget: Mget = (client, keys) => {
  const { keyPrefix } = client.options
  const command = new Command('mget')
  command.args = keyPrefix ? keys.map((key) => keyPrefix + key) : (keys as string[])
  return (client as Redis).sendCommand(command) as ReturnType<Mget>
}
