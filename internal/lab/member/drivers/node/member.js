// A kafkajs consumer behind the driver protocol, which the Go package member describes.
'use strict'

const readline = require('node:readline')
const { Kafka } = require('kafkajs')

const RETRY_MS = 1000

// Standard output belongs to the protocol, so the client's log goes to standard error.
globalThis.console = new console.Console(process.stderr)

const answers = new Map()
const stops = new Map()
let tickets = 0

const write = (...fields) => process.stdout.write(fields.join('\t') + '\n')

function handle(id, topic, partition, message) {
  const ticket = String(tickets++)
  write('record', id, ticket, topic, partition, message.offset, message.timestamp)
  return new Promise((resolve) => answers.set(ticket, resolve))
}

async function run(id, topics, properties, stopped) {
  const number = (key) => (key in properties ? Number(properties[key]) : undefined)
  const kafka = new Kafka({ brokers: properties['bootstrap.servers'].split(','), clientId: properties['client.id'] })
  const consumer = kafka.consumer({
    groupId: properties['group.id'],
    sessionTimeout: number('session.timeout.ms'),
    heartbeatInterval: number('heartbeat.interval.ms'),
    rebalanceTimeout: number('max.poll.interval.ms'),
    readUncommitted: properties['isolation.level'] === 'read_uncommitted',
  })
  let held = ''
  consumer.on(consumer.events.GROUP_JOIN, ({ payload }) => {
    write('revoked', id, held)
    held = Object.entries(payload.memberAssignment)
      .flatMap(([topic, partitions]) => partitions.map((partition) => `${topic}:${partition}`))
      .join(' ')
    write('assigned', id, held)
  })
  const crashed = new Promise((_, reject) => {
    consumer.on(consumer.events.CRASH, ({ payload }) => payload.restart || reject(payload.error))
  })
  write('started', id, '')
  await consumer.connect()
  await consumer.subscribe({ topics, fromBeginning: properties['auto.offset.reset'] === 'earliest' })
  const running = consumer.run({
    autoCommit: properties['enable.auto.commit'] !== 'false' || 'lab.style' in properties,
    autoCommitInterval: number('auto.commit.interval.ms'),
    eachBatchAutoResolve: false,
    // What eachMessage does, and a pause for a record that failed.
    async eachBatch({ batch, resolveOffset, heartbeat, commitOffsetsIfNecessary, isRunning, isStale, pause }) {
      for (const message of batch.messages) {
        if (!isRunning() || isStale()) return
        if ((await handle(id, batch.topic, batch.partition, message)) !== 'done') {
          setTimeout(pause(), RETRY_MS)
          return
        }
        resolveOffset(message.offset)
        await heartbeat()
        await commitOffsetsIfNecessary()
      }
    },
  })
  await Promise.race([crashed, running.then(() => stopped)])
  await consumer.disconnect()
}

function start(id, topics, ...settings) {
  const properties = Object.fromEntries(settings.map((setting) => setting.split(/=(.*)/, 2)))
  const stopped = new Promise((resolve) => stops.set(id, resolve))
  run(id, topics.split(','), properties, stopped).then(
    () => write('ended', id, ''),
    (failure) => write('ended', id, String(failure).replace(/\s+/g, ' ')),
  )
}

readline
  .createInterface({ input: process.stdin })
  .on('line', (line) => {
    const [command, subject, ...rest] = line.split('\t')
    if (command === 'start') {
      start(subject, ...rest)
    } else if (command === 'stop') {
      stops.get(subject)()
    } else {
      answers.get(subject)(rest[0])
      answers.delete(subject)
    }
  })
  .on('close', () => process.exit())
