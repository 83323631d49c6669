//! Finds the statements that are short whatever the tables hold, by looking for scans in SQLite's program for them.
//!
//! A statement cannot be tried on a worker and moved if it takes long, because interrupting a write rolls back its whole
//! transaction. Nor does its past cost bound its next.

use foldhash::HashMap;
use rusqlite::{Connection, Row};

/// How many statements stay prepared, and have their plans remembered: preparing again against memory.
pub(super) const CACHED_STATEMENTS: usize = 128;

/// The first words of the statements that change nothing but rows.
const ROW_KEYWORDS: [&str; 7] = ["select", "insert", "update", "delete", "replace", "with", "values"];

/// The instructions that scan, run a trigger, go over a whole table by themselves, or call a virtual table.
const UNBOUNDED_OPCODES: [&str; 8] = ["Next", "Prev", "SorterNext", "Program", "Clear", "Count", "VFilter", "VUpdate"];

/// The functions that can take far longer than it takes to read their arguments.
const UNBOUNDED_FUNCTIONS: [&str; 8] =
    ["randomblob", "zeroblob", "printf", "format", "replace", "instr", "like", "glob"];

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
                let is_short = explain(connection, sql).is_ok_and(|program| is_bounded(&program));
                *plan = if is_short { Plan::Short } else { Plan::Long };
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

struct Instruction {
    opcode: String,
    p1: i64,
    p2: i64,
    /// The function that the instruction calls, as in `replace(3)`.
    function: Option<String>,
}

fn explain(connection: &Connection, sql: &str) -> rusqlite::Result<Vec<Instruction>> {
    let mut listing = connection.prepare(&format!("EXPLAIN {sql}"))?;
    let read = |row: &Row<'_>| {
        let opcode: String = row.get("opcode")?;
        let function = if matches!(&*opcode, "Function" | "PureFunc") { row.get("p4")? } else { None };
        Ok(Instruction { opcode, p1: row.get("p1")?, p2: row.get("p2")?, function })
    };
    listing.raw_query().mapped(read).collect()
}

fn is_bounded(program: &[Instruction]) -> bool {
    let operands = |opcode| program.iter().filter(move |each| each.opcode == opcode).map(|each| each.p1);
    // An attached database may be a file beside a database in memory.
    if operands("Transaction").any(|database| database > TEMP_DATABASE) {
        return false;
    }
    let mut functions = program.iter().filter_map(|each| each.function.as_ref()?.split('(').next());
    if functions.any(|name| UNBOUNDED_FUNCTIONS.contains(&name)) {
        return false;
    }
    let scratch_tables = Vec::from_iter(operands("OpenEphemeral"));
    // The first instruction jumps to the prologue, which stands last. Its only loop is over the AUTOINCREMENT counters.
    let Some(body) = program.first().and_then(|first| program.get(..first.p2 as usize)) else { return false };
    let mut has_scratch_loop = false;
    for Instruction { opcode, p1, .. } in body {
        match opcode.as_str() {
            // A recursive query takes its rows out of such a table.
            "Delete" if scratch_tables.contains(p1) => return false,
            // With no scan to fill it, the table holds only what the SQL spells out, as for RETURNING or IN. A second
            // loop could be nested in the first.
            "Next" if scratch_tables.contains(p1) && !has_scratch_loop => has_scratch_loop = true,
            opcode if UNBOUNDED_OPCODES.contains(&opcode) => return false,
            _ => {}
        }
    }
    true
}

#[cfg(test)]
mod tests {
    use super::*;

    /// SQLite's instructions are no stable interface, so this test has to hold for each version that is bundled.
    #[test]
    fn only_statements_without_scans_are_short() {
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
            connection.prepare(sql).unwrap();
            let mut plans = Plans::default();
            plans.note(&connection, sql);
            plans.note(&connection, sql);
            plans.is_short(sql)
        };
        for sql in [
            "insert into parent (name) values (?)",
            "insert into child values (?, ?) returning id",
            "insert into child values (?, ?), (?, ?)",
            "insert into parent (name, size) values (lower(?), unixepoch())",
            "insert into parent (name) values (?) on conflict (name) do update set size = size + 1",
            "update parent set size = ? where name = ?",
            "select * from child where id in (?, ?, ?)",
            " DELETE from child where id = ?",
            "select name from child join parent on parent.id = child.parent where child.id = ?",
        ] {
            assert!(is_short(sql), "{sql}");
        }
        for sql in [
            "select count(*) from child",
            "select length(randomblob(?))",
            "update parent set name = replace(name, ?, ?) where id = ?",
            "select id from child where id < ? order by id desc",
            "select (select sum(size) from parent)",
            "select * from words where words match ?",
            "with recursive n (i) as (select 1 union all select i + 1 from n) select i from n",
            "with recursive n (i) as (select 1 union select i + 1 from n order by 1) select 1 where 0 in n",
            "with n as (values (1), (2)) select * from n a, n b, n c",
            "delete from child where parent = ? returning id",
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
