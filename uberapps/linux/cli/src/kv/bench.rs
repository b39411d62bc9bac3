//! `ravelin kv bench`: each workload, by each way of reaching the table.

use std::time::Instant;

use ravelin_kv::{BATCH, DELETE, GET, PUT, Request, Store, Table};
use ravelin_tee_client::{Code as Tee, Error, Parameter, Session, SharedMemory};
use zerocopy::{FromBytes, IntoBytes};

use super::workload::{self, OPERATIONS, Operation, REGION_SIZE, VALUE_SIZE, Workload};
use crate::failure::{Code, Failure};
use crate::json::{self, Object};

const ROUNDS: usize = 3;
const BATCH_SIZE: usize = 64;
/// A batch's keys follow its requests.
const KEYS_OFFSET: usize = BATCH_SIZE * size_of::<Request>();
/// The second half of every key, which keeps them apart from those of any text.
const MARK: u32 = 0xbe4c_0000;

type Way = fn(&mut Bench, &[Operation]) -> Result<(), Error>;

const WAYS: [(&str, Way); 5] = [
    ("whole", |bench, operations| {
        operations.iter().try_for_each(|it| bench.whole(it))
    }),
    ("partial", |bench, operations| {
        operations.iter().try_for_each(|it| bench.partial(it))
    }),
    ("temporary", |bench, operations| {
        operations.iter().try_for_each(|it| bench.temporary(it))
    }),
    ("batched", |bench, operations| {
        operations
            .chunks(BATCH_SIZE)
            .try_for_each(|it| bench.batched(it))
    }),
    ("native", |bench, operations| {
        bench.native(operations).map_err(Error::App)
    }),
];

struct Bench<'a> {
    session: &'a Session,
    data: SharedMemory<'static>,
    requests: SharedMemory<'static>,
    table: Table,
}

pub fn run(session: &Session, json: bool) -> Result<(), Failure> {
    let mut bench = Bench {
        session,
        data: session.context().allocate(REGION_SIZE)?,
        requests: session
            .context()
            .allocate(KEYS_OFFSET + BATCH_SIZE * size_of::<u64>())?,
        table: Table::default(),
    };
    let original = Vec::from_iter(
        workload::random()
            .take(REGION_SIZE)
            .map(|number| number as u8),
    );
    bench.data.copy_from_slice(&original);
    let mut results = Vec::new();
    for workload in workload::all() {
        let mut times = Vec::new();
        for (name, way) in WAYS {
            let rounds = (0..ROUNDS).map(|_| bench.round(way, &workload, &original));
            let mut rounds = rounds.collect::<Result<Vec<_>, _>>()?;
            rounds.sort_unstable();
            times.push((name, rounds[ROUNDS / 2]));
        }
        results.push((workload.name, times));
    }
    if json {
        let rows = results.iter().map(|(name, times)| (*name, Object(times)));
        json::print(&Object(&Vec::from_iter(rows)));
    } else {
        println!(
            "{:18}{}",
            "NS AN OPERATION",
            String::from_iter(WAYS.map(|(way, _)| format!("{way:>11}")))
        );
        for (name, times) in results {
            println!(
                "{name:18}{}",
                String::from_iter(times.iter().map(|(_, time)| format!("{time:11}")))
            );
        }
    }
    Ok(())
}

impl Operation {
    fn key(&self) -> [u32; 2] {
        [self.offset as u32, MARK]
    }

    fn range(&self) -> std::ops::Range<usize> {
        self.offset..self.offset + VALUE_SIZE
    }
}

impl Bench<'_> {
    /// Returns the nanoseconds of one operation, after checking what the table holds and emptying it.
    fn round(&mut self, way: Way, workload: &Workload, original: &[u8]) -> Result<u64, Failure> {
        way(self, &workload.before)?;
        let start = Instant::now();
        way(self, &workload.timed)?;
        let time = start.elapsed().as_nanos() as u64 / OPERATIONS as u64;

        let all = |command| {
            Vec::from_iter(
                workload
                    .left
                    .iter()
                    .map(|&offset| Operation { command, offset }),
            )
        };
        all(GET).iter().for_each(|it| self.data[it.range()].fill(0));
        way(self, &all(GET))?;
        way(self, &all(DELETE))?;
        let last = Operation {
            command: GET,
            ..workload.timed[OPERATIONS - 1]
        };
        let is_empty = matches!(way(self, &[last]), Err(Error::App(Tee::ITEM_NOT_FOUND)));
        if *self.data != *original || !is_empty {
            return Err(Failure::new(
                Code::Failed,
                "the store gave wrong values; is another `kv bench` running?",
            ));
        }
        Ok(time)
    }

    fn call(
        session: &Session,
        operation: &Operation,
        data: Parameter,
        window: Parameter,
    ) -> Result<(), Error> {
        let [low, high] = operation.key();
        session
            .invoke(
                operation.command,
                [Parameter::Value(low, high), data, window],
            )
            .map(drop)
    }

    /// The TA is given all of the region, and told where to look.
    fn whole(&mut self, operation: &Operation) -> Result<(), Error> {
        let window = Parameter::Value(operation.offset as u32, VALUE_SIZE as u32);
        Self::call(
            self.session,
            operation,
            Parameter::Shared(self.data.region()),
            window,
        )
    }

    fn partial(&mut self, operation: &Operation) -> Result<(), Error> {
        let part = Parameter::Shared(self.data.region().part(operation.range()));
        Self::call(self.session, operation, part, Parameter::None)
    }

    /// As `libteec` does it: the bytes are registered for the one call.
    fn temporary(&mut self, operation: &Operation) -> Result<(), Error> {
        let mut memory = self
            .session
            .context()
            .register(&mut self.data[operation.range()])?;
        Self::call(
            self.session,
            operation,
            Parameter::Shared(memory.region()),
            Parameter::None,
        )
    }

    fn batched(&mut self, operations: &[Operation]) -> Result<(), Error> {
        let (requests, keys) = self.requests.split_at_mut(KEYS_OFFSET);
        let slots = requests
            .chunks_exact_mut(size_of::<Request>())
            .zip(keys.as_chunks_mut::<8>().0);
        for (index, (operation, (request, key))) in operations.iter().zip(slots).enumerate() {
            *key = zerocopy::transmute!(operation.key());
            let filled = Request {
                command: operation.command,
                key_offset: (KEYS_OFFSET + index * key.len()) as u32,
                key_length: key.len() as u32,
                offset: operation.offset as u32,
                length: VALUE_SIZE as u32,
                result: 0,
            };
            request.copy_from_slice(filled.as_bytes());
        }
        let has_values = operations.iter().any(|it| it.command != DELETE);
        let data = if has_values {
            Parameter::Shared(self.data.region())
        } else {
            Parameter::None
        };
        let count = Parameter::Value(operations.len() as u32, 0);
        self.session.invoke(
            BATCH,
            [count, Parameter::Shared(self.requests.region()), data],
        )?;
        let answers = self
            .requests
            .chunks_exact(size_of::<Request>())
            .take(operations.len());
        let mut answers = answers.flat_map(Request::read_from_bytes);
        answers
            .try_for_each(|answer| Tee::check(answer.result))
            .map_err(Error::App)
    }

    /// The same table, in this process.
    fn native(&mut self, operations: &[Operation]) -> Result<(), Tee> {
        let data = ravelin_ta::Buffer::from(&mut self.data[..]);
        operations.iter().try_for_each(|operation| {
            let (key, value) = (operation.key(), data.part(operation.offset, VALUE_SIZE)?);
            match operation.command {
                PUT => self.table.put(key.as_bytes(), value),
                GET => self.table.get(key.as_bytes(), value).map(drop),
                _ => self.table.delete(key.as_bytes()),
            }
        })
    }
}
