//! Prints the cost of a call in each direction, for kl and for Lua 5.4 through mlua, with the two taking turns.

use std::error::Error;
use std::time::Instant;

use kl_vm::{Compiler, Mailbox, Module, Run};
use mlua::{Function, Lua, LuaSerdeExt};
use serde::{Deserialize, Serialize};

type Outcome<T> = Result<T, Box<dyn Error>>;

const ROUNDS: usize = 9;

/// How many calls a host has under way at once, where it does not wait for each.
const BATCH: i64 = 1000;

#[derive(Serialize, Deserialize)]
struct Item {
    name: String,
    price: i64,
}

const DECLARATIONS: &str = "
    pub struct Item { name: string, price: int }
    pub fn add(a: int, b: int) -> int;
    pub fn raise(item: Item) -> Item;
    pub pausable fn add_later(a: int, b: int) -> int;";

const KL: &str = r#"
    import host;
    pub fn add(a: int, b: int) -> int { a + b }
    pub fn call_add(count: int) -> int { var sum = 0; for _ in 0..count { sum = host.add(sum, 1); } sum }
    pub pausable fn call_add_later(count: int) -> int {
        var sum = 0;
        for _ in 0..count { sum = host.add_later(sum, 1); }
        sum
    }
    pub fn call_raise(count: int) -> int {
        var item = host.Item(name: "a pot of green tea", price: 0);
        for _ in 0..count { item = host.raise(item); }
        item.price
    }
    pub fn new_mailbox() -> Mailbox<int> { Mailbox.bounded(1000) }
    pub pausable fn drain(numbers: Mailbox<int>) -> int { var sum = 0; for number in numbers { sum += number; } sum }"#;

const LUA: &str = r#"
    function add(a, b) return a + b end
    function call_add(count) local add, sum = host_add, 0; for _ = 1, count do sum = add(sum, 1) end; return sum end
    function call_add_later(count)
        local add, sum = host_add_later, 0
        for _ = 1, count do sum = add(sum, 1) end
        return sum
    end
    function call_raise(count)
        local raise, item = host_raise, { name = "a pot of green tea", price = 0 }
        for _ = 1, count do item = raise(item) end
        return item.price
    end"#;

fn raise(item: Item) -> Item {
    Item { price: item.price + 1, ..item }
}

fn start_kl() -> Outcome<Run> {
    let host = Module::new("host", DECLARATIONS)
        .function("add", |a: i64, b: i64| Ok(a + b))
        .function("raise", |item: Item| Ok(raise(item)))
        .async_function("add_later", async |a: i64, b: i64| Ok(a + b));
    Ok(Compiler::new().module(host).compile("calls.kl", KL)?.start()?)
}

fn start_lua() -> Outcome<Lua> {
    let lua = Lua::new();
    let globals = lua.globals();
    globals.set("host_add", lua.create_function(|_, (a, b): (i64, i64)| Ok(a + b))?)?;
    globals.set("host_raise", lua.create_function(|lua, item| lua.to_value(&raise(lua.from_value(item)?)))?)?;
    globals.set("host_add_later", lua.create_async_function(async |_, (a, b): (i64, i64)| Ok(a + b))?)?;
    lua.load(LUA).exec()?;
    Ok(lua)
}

/// A workload makes `count` calls that each add one, and returns the sum.
type Workload<'a> = &'a dyn Fn(i64) -> Outcome<i64>;

fn nanoseconds_per_call(workload: Workload<'_>, count: i64) -> Outcome<f64> {
    let start = Instant::now();
    if workload(count)? != count {
        return Err("a workload has given a wrong answer".into());
    }
    Ok(start.elapsed().as_nanos() as f64 / count as f64)
}

fn compare(name: &str, count: i64, kl: Workload<'_>, lua: Workload<'_>) -> Outcome<()> {
    let mut times = [Vec::new(), Vec::new()];
    for _ in 0..ROUNDS {
        times[0].push(nanoseconds_per_call(kl, count)?);
        times[1].push(nanoseconds_per_call(lua, count)?);
    }
    let [kl, lua] = times.map(|mut times| {
        times.sort_by(f64::total_cmp);
        times[ROUNDS / 2]
    });
    println!("| {name} | {kl:.0} ns | {lua:.0} ns | {:.2} |", kl / lua);
    Ok(())
}

fn main() -> Outcome<()> {
    let run = start_kl()?;
    let lua = start_lua()?;
    let tokio = tokio::runtime::Builder::new_current_thread().build()?;
    let lua_function = |name: &str| lua.globals().get::<Function>(name);
    let lua_add = lua_function("add")?;
    let call_lua = |count| Ok((0..count).try_fold(0, |sum, _| lua_add.call::<i64>((sum, 1)))?);

    println!("| Call | kl | mlua | kl / mlua |\n|---|---|---|---|");
    for (title, name, count) in [("two integers", "call_add", 2_000_000), ("a struct each way", "call_raise", 200_000)]
    {
        let kl = |count| Ok(run.call(name, (count,))?);
        compare(&format!("script to host, {title}"), count, &kl, &|count| Ok(lua_function(name)?.call(count)?))?;
    }
    let kl = |count| Ok(run.call("call_add_later", (count,))?);
    let peer = |count| Ok(tokio.block_on(lua_function("call_add_later")?.call_async(count))?);
    compare("script to host, async and ready at once", 200_000, &kl, &peer)?;

    let one_by_one = |count| Ok((0..count).try_fold(0, |sum, _| run.call::<i64>("add", (sum, 1)))?);
    compare("host to script, one at a time", 20_000, &one_by_one, &call_lua)?;

    let in_batches = |count| {
        let mut sum = 0;
        for _ in 0..count / BATCH {
            let calls: Vec<_> = (0..BATCH).map(|_| run.call_async::<i64>("add", (0, 1))).collect();
            for call in calls.into_iter().rev() {
                sum += tokio.block_on(call)?;
            }
        }
        Ok(sum)
    };
    compare("host to script, 1,000 at a time", 200_000, &in_batches, &call_lua)?;

    let by_mailbox = |count| {
        let numbers: Mailbox<i64> = run.call("new_mailbox", ())?;
        let sum = run.call_async("drain", (&numbers,));
        for _ in 0..count {
            numbers.put(&1)?;
        }
        numbers.close();
        Ok(tokio.block_on(sum)?)
    };
    compare("host to script, a message in a stream", 200_000, &by_mailbox, &call_lua)
}
