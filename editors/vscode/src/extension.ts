// Starts `vm lsp` for kl files, and starts it again when the setting that names `vm` changes.

import { type ExtensionContext, window, workspace } from "vscode";
import { LanguageClient } from "vscode-languageclient/node";

let client: LanguageClient | undefined;

export async function activate(context: ExtensionContext): Promise<void> {
    // Each restart waits for the last, so that two quick changes do not leave two servers.
    let started = start();
    const listener = workspace.onDidChangeConfiguration((change) => {
        if (change.affectsConfiguration("kl.path")) {
            started = started.then(deactivate).then(start, start);
        }
    });
    context.subscriptions.push(listener);
    await started;
}

export async function deactivate(): Promise<void> {
    if (client?.isRunning()) {
        await client.dispose();
    }
}

async function start(): Promise<void> {
    const command = workspace.getConfiguration("kl").get<string>("path", "vm");
    // Naming a transport would add `--stdio` to the arguments. Standard input and output are the default.
    const server = { command, args: ["lsp"] };
    client = new LanguageClient("kl", server, { documentSelector: [{ scheme: "file", language: "kl" }] });
    try {
        await client.start();
    } catch {
        void window.showErrorMessage(`Cannot start "${command} lsp". Set "kl.path" to the path of vm.`);
    }
}
