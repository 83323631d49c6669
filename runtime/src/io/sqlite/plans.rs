//! Finds the statements that are short whatever the tables hold, by looking for loops in SQLite's program for them.
//!
//! A statement cannot be tried on a worker and moved if it takes long, because interrupting a write rolls back its whole
//! transaction. Nor does its past cost bound its next.

use foldhash::HashMap;
use rusqlite::Connection;

/// How many statements stay prepared, and have their plans remembered: preparing again against memory.
pub(super) const CACHED_STATEMENTS: usize = 128;

/// The first words of the statements that change nothing but rows.
const ROW_KEYWORDS: [&str; 7] = ["select", "insert", "update", "delete", "replace", "with", "values"];

/// The instructions that scan, recurse, run a trigger, go over a whole table by themselves, or call a virtual table.
const UNBOUNDED_OPCODES: [&str; 9] =
    ["Next", "Prev", "Rewind", "SorterNext", "Program", "Clear", "Count", "VFilter", "VUpdate"];

/// The number of the last database that is not attached, after `main`.
const TEMP_DATABASE: i64 = 1;

#[derive(Clone, Copy, PartialEq)]
enum Plan {
    /// The statement has run once. Most are never repeated, and are not worth explaining.
    Unknown,
    Short,
    Long,
}

/// The plans of the statements that have run since the schema may last have changed.
#[derive(Default)]
pub(super) struct Plans(HashMap<String, Plan>);

impl Plans {
    pub(super) fn is_short(&self, sql: &str) -> bool {
        self.0.get(sql) == Some(&Plan::Short)
    }

    pub(super) fn forget(&mut self) {
        self.0.clear();
    }

    /// Takes note of a statement that has run.
    pub(super) fn note(&mut self, connection: &Connection, sql: &str) {
        match self.0.get_mut(sql) {
            Some(plan @ Plan::Unknown) => {
                *plan = if has_no_loop(connection, sql).unwrap_or(false) { Plan::Short } else { Plan::Long };
            }
            Some(_) => {}
            None if may_change_schema(sql) => self.forget(),
            None => {
                if self.0.len() == CACHED_STATEMENTS {
                    self.0.retain(|_, plan| *plan == Plan::Short);
                }
                if self.0.len() == CACHED_STATEMENTS {
                    self.forget();
                }
                self.0.insert(sql.into(), Plan::Unknown);
            }
        }
    }
}

fn may_change_schema(sql: &str) -> bool {
    let first_word = sql.trim_start().split(|character: char| !character.is_ascii_alphabetic()).next().unwrap_or("");
    !ROW_KEYWORDS.iter().any(|keyword| keyword.eq_ignore_ascii_case(first_word))
}

/// An attached database counts as a loop, since it may be a file beside a database in memory.
fn has_no_loop(connection: &Connection, sql: &str) -> rusqlite::Result<bool> {
    let mut listing = connection.prepare(&format!("EXPLAIN {sql}"))?;
    let mut instructions = listing.raw_query();
    let mut prologue = i64::MAX;
    while let Some(instruction) = instructions.next()? {
        let (address, opcode): (i64, String) = (instruction.get("addr")?, instruction.get("opcode")?);
        match opcode.as_str() {
            // The prologue stands last. Its only loop is over the tables that have AUTOINCREMENT.
            "Init" => prologue = instruction.get("p2")?,
            "Transaction" if instruction.get::<_, i64>("p1")? > TEMP_DATABASE => return Ok(false),
            opcode if address < prologue && UNBOUNDED_OPCODES.contains(&opcode) => return Ok(false),
            _ => {}
        }
    }
    Ok(true)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// SQLite's instructions are no stable interface, so this test has to hold for each version that is bundled.
    #[test]
    fn only_statements_without_loops_are_short() {
        let connection = Connection::open_in_memory().unwrap();
        let schema = "
            create table parent (id integer primary key autoincrement, name text unique, size int);
            create table child (id integer primary key, parent int references parent);
            create table logged (n int);
            create trigger log after insert on logged begin delete from child; end;
            create virtual table words using fts5 (text);
            attach ':memory:' as other;
            create table other.far (n int);";
        connection.execute_batch(schema).unwrap();
        let is_short = |sql| {
            let mut plans = Plans::default();
            plans.note(&connection, sql);
            plans.note(&connection, sql);
            plans.is_short(sql)
        };
        for sql in [
            "insert into parent (name) values (?) returning id",
            "insert into child values (?, ?), (?, ?)",
            "insert into parent (name) values (?) on conflict (name) do update set size = size + 1",
            "update parent set size = ? where name = ?",
            " DELETE from child where id = ?",
            "select name from child join parent on parent.id = child.parent where child.id = ?",
        ] {
            assert!(is_short(sql), "{sql}");
        }
        for sql in [
            "select count(*) from child",
            "select id from child where id < ? order by id desc",
            "select (select sum(size) from parent)",
            "select * from words where words match ?",
            "with recursive n (i) as (select 1 union all select i + 1 from n) select i from n",
            "insert into child select * from child",
            "insert into logged values (1)",
            "insert into words values (?)",
            "insert into far values (1)",
            "update parent set size = 0 where size = ?",
            "delete from logged",
            "delete from parent where id = ?",
            "vacuum",
            "commit",
        ] {
            assert!(!is_short(sql), "{sql}");
        }
    }
}
