//! The server under a real editor, which is set up with the lines in `editors/neovim`.

use std::process::Command;

use crate::process::optional::report_skip;
use crate::process::{Folder, binary, finish, repository};

/// Each step goes through Neovim's own client, which applies the edits to its buffer.
const SESSION: &str = r#"
local function await(what, is_done) assert(vim.wait(60000, is_done, 10), "no " .. what) end
local function say(text) io.stdout:write(text, "\n") end
local function find(word) assert(vim.fn.search(word, "cw") > 0, word) end
local function ask(method)
  local params = vim.lsp.util.make_position_params(0, "utf-16")
  return vim.lsp.buf_request_sync(0, "textDocument/" .. method, params, 60000)[1].result
end

vim.cmd.edit("a.kl")
await("diagnostic", function() return #vim.diagnostic.get(0) > 0 end)
local error = vim.diagnostic.get(0)[1]
say(vim.api.nvim_buf_get_text(0, error.lnum, error.col, error.end_lnum, error.end_col, {})[1])
find("nmae")
vim.cmd.normal("cwname")
await("mended file", function() return #vim.diagnostic.get(0) == 0 end)

say(vim.split(ask("hover").contents.value, "\n")[2])
vim.cmd.normal("oprint(name.")
vim.o.virtualedit = "onemore"
vim.cmd.normal("l")
say(ask("completion")[1].label)
vim.cmd.normal("dd")

find("name")
vim.lsp.buf.rename("who")
await("rename", function() return vim.fn.search("name", "nw") == 0 end)
vim.lsp.buf.format({ timeout_ms = 60000 })
vim.cmd.write()
vim.lsp.inlay_hint.enable()
await("hint", function() return #vim.lsp.inlay_hint.get({ bufnr = 0 }) > 0 end)
say(vim.lsp.inlay_hint.get({ bufnr = 0 })[1].inlay_hint.label)

find("sleep")
vim.lsp.buf.definition()
await("jump", function() return vim.fn.expand("%:t") ~= "a.kl" end)
say(vim.fn.expand("%:t") .. " " .. vim.fn.expand("<cword>"))
"#;

/// Returns a Neovim of version 0.11 or later. `KL_NEOVIM` names one that must be so.
fn neovim() -> Option<Command> {
    if let Some(required) = std::env::var_os("KL_NEOVIM") {
        return Some(Command::new(required));
    }
    let probe =
        Command::new("nvim").args(["--clean", "--headless", "+if has('nvim-0.11') | q | else | cq | endif"]).output();
    probe.is_ok_and(|probe| probe.status.success()).then(|| Command::new("nvim"))
}

#[test]
fn neovim_edits_a_file_with_the_servers_help() {
    let Some(mut neovim) = neovim() else { return report_skip("neovim", "Neovim 0.11 or later") };
    let folder =
        Folder::with("a.kl", "pausable fn greet(name: string) {\r\n  sleep( 1 );\r\n  print(\"😀 \" + nmae);\r\n}\r\n");
    let manual = std::fs::read_to_string(repository().join("editors/neovim/README.md")).unwrap();
    folder.write("init.lua", manual.split("```lua").nth(1).unwrap().split("```").next().unwrap());
    folder.write("session.lua", SESSION);
    std::os::unix::fs::symlink(binary(), folder.path().join("vm")).unwrap();
    neovim.args(["--headless", "-i", "NONE", "-n", "-u", "init.lua", "-l", "session.lua"]).current_dir(folder.path());
    neovim.env("PATH", format!("{}:{}", folder.path().display(), std::env::var("PATH").unwrap()));
    neovim.envs(["XDG_CACHE_HOME", "XDG_STATE_HOME", "XDG_CONFIG_HOME"].map(|name| (name, folder.path())));
    let run = finish(&mut neovim);
    assert_eq!(
        (run.status, &*run.stdout),
        (0, "nmae\nname: string\nlen\npause saves who\ntask.kl sleep\n"),
        "{}",
        run.stderr
    );
    let saved = std::fs::read_to_string(folder.path().join("a.kl")).unwrap();
    assert_eq!(saved, "pausable fn greet(who: string) {\r\n    sleep(1);\r\n    print(\"😀 \" + who);\r\n}\r\n");
}
