//! Writes plain loops that fail and catch on most laps, for so long that a simulated run switches tasks in them.
//!
//! Their bodies come from tables, since generated statements would print and grow too much in so many laps.

use crate::marks::line;
use crate::writer::Writer;

/// A simulated run switches plain code out after this many laps.
const LAPS_PER_SWITCH: u32 = 20_000;

/// Each loop counts its laps in `lap`, up to `laps`.
const HEADS: [&str; 3] = [
    "for lap in 0..laps {",
    "var lap = 0;\nwhile lap < laps { lap += 1;",
    "var lap = 0;\nloop { lap += 1; if lap > laps { break; }",
];

/// Each attempt fails unless `lap` is a multiple of `period`.
const ATTEMPTS: [&str; 5] = [
    "refuse(lap % period != 0, name);",
    "if lap % period != 0 { throw name; }",
    "count += 1 / (if lap % period == 0 { 1 } else { 0 });",
    "held = [held][lap % period];",
    "defer { count += 2; } refuse(lap % period != 0, name);",
];

const HANDLERS: [&str; 6] = [
    "_ { }",
    "_ { }",
    "_ { continue; }",
    "_ { count += 3; }",
    "e { last = e.message; }",
    "e { try { throw e; } catch _ { } }",
];

impl Writer {
    /// Two calls of a new function with such a loop. The woven form runs them as tasks, so that each has errors in
    /// flight while the other is switched out.
    pub(crate) fn retry_loop(&mut self) -> Option<String> {
        if !self.scope.can_pause || self.scope.repeats > 1 {
            return None;
        }
        let (function, ty, held) = (self.name(&format!("f{}x", self.seed)), self.data_type(), self.name("held"));
        let (head, attempt, handler) = (self.one_of(&HEADS), self.one_of(&ATTEMPTS), self.one_of(&HANDLERS));
        let success = self.one_of(&["", "count += 1;"]);
        self.items += &line(&format!(
            "fn {function}<T>(name: string, laps: int, period: int, value: T) -> (int, string, T) {{\n\
             var (count, last, held) = (0, \"\", value);\n\
             {head}\ntry {{ {attempt} {success} }} catch {handler}\n}}\n\
             (count, last, held)\n}}"
        ));
        let [first, second] = ["the first task", "the second task"].map(|name| {
            let (laps, period) = (LAPS_PER_SWITCH + self.rng.u32(1..100), self.one_of(&["2", "7", "1_000_000"]));
            format!("«spawn ¦»{function}({name:?}, {laps}, {period}, {held})")
        });
        Some(format!("let {held} = {};\nprint(«join_all¦same»([{first}, {second}]));", self.expression(&ty)))
    }
}
