//! Changed copies of our scripts, as an editor would send them. `docs/verification.md` lists the settings.

use std::fs;
use std::path::PathBuf;

use fastrand::Rng;
use serde_json::{Value, json};

use super::editor::{Editor, covered, list, position};
use crate::mutate::mutate;
use crate::process::budget::{Budget, report_coverage};
use crate::process::repository;

const AT_A_CURSOR: [&str; 6] =
    ["hover", "definition", "signatureHelp", "documentHighlight", "references", "completion"];

/// Returns the scripts that import no file, so that a copy anywhere means the same.
fn corpus() -> Vec<(PathBuf, String)> {
    let files = ["tests", "examples"]
        .into_iter()
        .flat_map(|folder| walkdir::WalkDir::new(repository().join(folder)).sort_by_file_name());
    let scripts =
        files.map(|entry| entry.unwrap().into_path()).filter(|path| path.extension().is_some_and(|it| it == "kl"));
    let texts = scripts.filter_map(|path| Some((path.clone(), fs::read_to_string(path).ok()?)));
    texts.filter(|(_, text)| !text.contains("import \"") && !text.is_empty()).collect()
}

fn anywhere(text: &str, rng: &mut Rng) -> usize {
    text.floor_char_boundary(rng.usize(..=text.len()))
}

/// Changes the text as typing does, and returns the cursor.
fn half_type(text: &mut String, rng: &mut Rng) -> usize {
    let at = anywhere(text, rng);
    let end = match rng.usize(..6) {
        0 => text.len(),
        1 => text.ceil_char_boundary(at + rng.usize(..200)),
        2 => at,
        _ => text[at..].find('\n').map_or(text.len(), |end| at + end),
    };
    let typed = ["", "", "", ".", "(", "\"", "{", "}", "${", "/*", "😀", "\r", "[", ")", ", ", "fn "][rng.usize(..16)];
    text.replace_range(at..end, typed);
    at + typed.trim_end().len()
}

/// Checks that each range in an answer is in the text. One in another file stands beside a URI.
fn check_ranges(text: &str, uri: &str, answer: &Value) {
    match answer {
        Value::Array(items) => items.iter().for_each(|item| check_ranges(text, uri, item)),
        Value::Object(fields) if fields.contains_key("start") => _ = covered(text, answer),
        Value::Object(fields) if fields.get("uri").is_none_or(|own| own == uri) => {
            for field in fields.values() {
                check_ranges(text, uri, field);
            }
        }
        _ => {}
    }
}

#[test]
fn the_server_survives_mutants_and_agrees_with_the_compiler() {
    let (corpus, budget, mut editor) = (corpus(), Budget::from_settings(), Editor::new());
    let (uri, mut tried, mut sound) = (editor.uri("a.kl"), 0, 0);
    let kept = PathBuf::from(env!("CARGO_TARGET_TMPDIR")).join(format!("lsp_mutant_{}.kl", std::process::id()));
    while tried < budget.count("KL_EDITS", 120) && !budget.is_spent() {
        let seed = budget.first_seed() + tried;
        let mut rng = Rng::with_seed(seed);
        let [(_, original), (_, other)] = [(); 2].map(|()| &corpus[rng.usize(..corpus.len())]);
        let mut bytes = original.clone().into_bytes();
        for _ in 0..rng.usize(..3) {
            mutate(&mut bytes, other.as_bytes(), &mut rng);
        }
        let mut text = String::from_utf8_lossy(&bytes).into_owned();
        let mut cursor = anywhere(&text, &mut rng);
        for _ in 0..[0, 0, 1, 1, 1, 4][rng.usize(..6)] {
            cursor = half_type(&mut text, &mut rng);
        }
        println!("KL_SEED={seed}, kept in {}", kept.display());
        fs::write(&kept, &text).unwrap();

        editor.write("a.kl", &text);
        let diagnostics = editor.diagnostics("a.kl");
        check_ranges(&text, &uri, &diagnostics);
        editor.folder.write("a.kl", &text);
        let is_sound = editor.folder.vm(&["check", "a.kl"]).status == 0;
        assert_eq!(is_sound, list(&diagnostics).iter().all(|it| it["severity"] != 1), "{diagnostics}");
        editor.with_hints("a.kl");
        let params = json!({
            "textDocument": { "uri": uri },
            "position": position(&text, cursor),
            "context": { "includeDeclaration": true, "triggerKind": 1, "isRetrigger": false },
            "options": { "tabSize": 4, "insertSpaces": true },
        });
        for method in AT_A_CURSOR.into_iter().chain(["documentSymbol"]) {
            check_ranges(&text, &uri, &editor.request(&format!("textDocument/{method}"), params.clone()).unwrap());
        }
        _ = editor.request("textDocument/formatting", params.clone());
        _ = editor.rename(params, "renamed");
        (tried, sound) = (tried + 1, sound + u64::from(is_sound));
    }
    report_coverage(&format!("{tried} edits, of which {sound} compile"));
    assert!(tried < 100 || (1..tried).contains(&sound), "the mutants do not reach both outcomes");
    _ = fs::remove_file(kept);
}

/// A use that the index lacked would be left behind, and the renamed script would not compile.
#[test]
fn any_name_in_a_sound_script_can_be_renamed_to_a_new_one() {
    let (corpus, budget, mut editor) = (corpus(), Budget::from_settings(), Editor::new());
    let (mut rng, mut renamed) = (Rng::with_seed(budget.first_seed()), 0);
    while renamed < budget.count("KL_EDITS", 120) / 2 && !budget.is_spent() {
        let (path, text) = &corpus[rng.usize(..corpus.len())];
        let mut cursor = editor.write("a.kl", text);
        let is_sound = list(&editor.diagnostics("a.kl")).iter().all(|it| it["severity"] != 1);
        for _ in 0..if is_sound { 30 } else { 0 } {
            cursor["position"] = position(text, anywhere(text, &mut rng));
            let Ok(range) = editor.request("textDocument/prepareRename", cursor.clone()) else { continue };
            let name = format!("{}_new", covered(text, &range));
            let changed = editor.rename(cursor.clone(), &name);
            editor.folder.write("a.kl", &changed.unwrap_or_else(|why| panic!("{}: {why}", path.display()))["a.kl"]);
            assert_eq!(editor.folder.vm(&["check", "a.kl"]).status, 0, "{name} in {}", path.display());
            renamed += 1;
        }
    }
}
