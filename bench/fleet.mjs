// What a large fleet, or one that is far from Redis, costs: many real clients in this process, on a real server.
import { program } from 'commander'
import { backfills } from './fleet/backfill.mjs'
import { entries } from './fleet/entries.mjs'
import { heartbeats } from './fleet/heartbeats.mjs'
import { migrations } from './fleet/migration.mjs'
import { loadBuild } from './fleet/world.mjs'

const PARTS = { backfills, migrations, heartbeats, entries }

const { only, dist } = program
  .name('npm run bench:fleet --')
  .addOption(program.createOption('--only <parts...>', 'which parts to run').choices(Object.keys(PARTS)))
  .option('--dist <folder>', 'the build to measure, such as that of another commit', 'dist')
  .parse()
  .opts()

const build = await loadBuild(dist)
for (const name of only ?? Object.keys(PARTS)) await PARTS[name](build)
