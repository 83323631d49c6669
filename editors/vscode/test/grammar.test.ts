// Runs the grammar on the engine that VS Code uses.

import assert from "node:assert/strict";
import { readFileSync, readdirSync } from "node:fs";
import { test } from "node:test";
import { createOnigScanner, createOnigString, loadWASM } from "vscode-oniguruma";
import { type IGrammar, INITIAL, type IRawGrammar, Registry, parseRawGrammar } from "vscode-textmate";

const GRAMMAR = "syntaxes/kl.tmLanguage.json";

async function load(): Promise<IGrammar> {
    await loadWASM(readFileSync(require.resolve("vscode-oniguruma/release/onig.wasm")));
    const registry = new Registry({
        onigLib: Promise.resolve({ createOnigScanner, createOnigString }),
        loadGrammar: (): Promise<IRawGrammar> => Promise.resolve(parseRawGrammar(readFileSync(GRAMMAR, "utf8"), GRAMMAR)),
    });
    const grammar = await registry.loadGrammar("source.kl");
    assert.ok(grammar);
    return grammar;
}

const loaded = load();

/** Returns the source with each coloured run as `‹kind text›`, where the kind starts the name of its innermost scope. */
async function colour(source: string): Promise<string> {
    const grammar = await loaded;
    let state = INITIAL;
    const lines = source.split("\n").map((line) => {
        const { tokens, ruleStack } = grammar.tokenizeLine(line, state);
        state = ruleStack;
        const runs: { kind: string; text: string }[] = [];
        for (const { scopes, startIndex, endIndex } of tokens) {
            const [kind = ""] = (scopes.at(-1) ?? "").replace(/^(source|meta|keyword\.operator).*/, "").split(".");
            const [last, text] = [runs.at(-1), line.slice(startIndex, endIndex)];
            if (last?.kind === kind) {
                last.text += text;
            } else {
                runs.push({ kind, text });
            }
        }
        return runs.map(({ kind, text }) => (kind ? `‹${kind} ${text}›` : text)).join("");
    });
    return lines.join("\n");
}

/** Each sample is written as `colour` should return it. */
const SAMPLES: Record<string, string[]> = {
    "strings nest in interpolations": [
        '‹string "a ›‹punctuation ${›‹entity f›(‹string "b ›‹punctuation ${›c‹punctuation }›‹string "›)‹punctuation }›‹string  d"› e',
        '‹string "›‹punctuation ${›‹keyword if› a { b } ‹keyword else› { [c: d] }‹punctuation }›‹string }"› e',
        '‹string "›‹punctuation ${›a ‹comment /* } */›‹punctuation }›‹string // text"›',
    ],
    "a format is not code": [
        '‹string "›‹punctuation ${›a‹constant :">8›‹punctuation }›‹string "› b',
        '‹string "›‹punctuation ${›‹keyword try› { a } ‹keyword catch› e: ‹entity Gone› { b }‹punctuation }›‹string "›',
    ],
    "escapes end no string and start no interpolation": [
        '‹string "›‹constant \\"\\$›‹string {a}›‹constant \\u{1F600}›‹invalid \\q›‹string "› b',
    ],
    "a raw string ends at as many signs as it starts with": [
        '‹string r"\\d ${a}\\"› b',
        '‹string r##"a "# b›\n‹string c"##› d',
    ],
    "comments hide code, and do not nest": [
        '‹comment #!/usr/bin/env vm›\na ‹comment // "b›\n‹comment /// c›\n‹comment /* /* "›\n‹comment */› d',
    ],
    "numbers stop at ranges, methods and fields": [
        "‹constant 0xff› ‹constant 1_000› ‹constant 1.5e-3› ‹constant 1›..‹constant 2› ‹constant 1›.‹entity abs›() t.0.1 x1",
    ],
    "contextual words are keywords where an item or a member has them": [
        '‹keyword import› json ‹keyword as› j; ‹storage test› ‹string "a"› {} ‹storage type› ‹entity Id› = ‹support int›;',
        '‹storage priv› a: ‹support int› ‹keyword as› ‹string "b"›, ‹storage priv› ‹storage gen› ‹storage fn› ‹entity f›();',
        "‹storage fn› ‹entity f›<‹entity T›>(g: ‹storage pausable?› ‹storage fn›()) ‹keyword where› ‹entity T›: ordered;",
    ],
    "contextual words are names elsewhere": [
        "‹storage let› (as, gen, priv, test, type, where) = iffy.format;",
        "‹keyword for› type ‹keyword in› test { éif }",
    ],
};

for (const [title, samples] of Object.entries(SAMPLES)) {
    void test(title, async () => {
        for (const sample of samples) {
            assert.equal(await colour(sample.replace(/‹\w+ |›/g, "")), sample);
        }
    });
}

void test("every example and library file ends outside any string or comment, with nothing invalid", async () => {
    const paths = ["../../examples", "../../vm/library"].flatMap((folder) =>
        readdirSync(folder, { recursive: true, encoding: "utf8" }).map((name) => `${folder}/${name}`),
    );
    const scripts = paths.filter((path) => path.endsWith(".kl"));
    assert.ok(scripts.length > 100);
    for (const path of scripts) {
        const coloured = await colour(`${readFileSync(path, "utf8")}fn`);
        assert.ok(coloured.endsWith("\n‹storage fn›") && !coloured.includes("‹invalid"), path);
    }
});
