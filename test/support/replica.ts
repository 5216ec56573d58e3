import { type TestRedis, until } from './redis.js'

/** Lets a replica catch up, and then keeps all further writes from it. The primary goes on acknowledging them. */
export async function makeLag(primary: TestRedis, replica: TestRedis) {
  const offsetOf = async (server) =>
    /master_repl_offset:(\d+)/.exec(await server.command('info', 'replication'))[1]
  const target = Number(await offsetOf(primary))
  await until('the replica has caught up', async () => Number(await offsetOf(replica)) >= target)
  await replica.command('config', 'set', 'masteruser', 'nobody', 'masterauth', 'wrong')
  await replica.command('client', 'kill', 'type', 'master')
}
