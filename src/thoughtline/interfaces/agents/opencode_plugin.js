// Written by `thoughtline connect opencode`, which overwrites any change.
// Turns OpenCode's events into those of `thoughtline hook`. OpenCode keeps its sessions in a
// database, so this plugin also writes each one's text to a file that the hook can observe.
import { execFile } from "node:child_process";
import { existsSync, mkdirSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { homedir } from "node:os";
import { dirname, join } from "node:path";

const [program, ...args] = ["thoughtline", "hook"];
const data = process.env.XDG_DATA_HOME || join(homedir(), ".local", "share");
const transcript = (id) => join(data, "opencode", "thoughtline", `${id}.jsonl`);

const isOptedOut = (folder) =>
  existsSync(join(folder, ".nomemory")) ||
  (dirname(folder) !== folder && isOptedOut(dirname(folder)));

// The results of Thoughtline's own tools show which parts of an answer only repeat the memory.
const isKept = (part) => part.type === "text" || part.tool?.startsWith("thoughtline_");

// A message that OpenCode no longer has was undone. It stays in the file, marked as removed.
function writeTranscript(info, messages) {
  const file = transcript(info.id);
  const lines = existsSync(file) ? readFileSync(file, "utf8").trim().split("\n").slice(1) : [];
  const earlier = lines.map((line) => ({ ...JSON.parse(line), removed: true }));
  const current = messages.map(({ info: { id, role, time, summary }, parts }) => ({
    info: { id, role, time, summary: summary === true },
    parts: parts.filter(isKept),
  }));
  const rows = new Map([...earlier, ...current].map((row) => [row.info.id, row]));
  const text = [{ info }, ...rows.values()].map((row) => `${JSON.stringify(row)}\n`).join("");
  mkdirSync(dirname(file), { recursive: true });
  writeFileSync(`${file}.${process.pid}`, text, { mode: 0o600 });
  renameSync(`${file}.${process.pid}`, file);
}

export const Thoughtline = async ({ client, directory }) => {
  // For each session that got a prompt: its details, and why it is due a brief, if it is.
  const sessions = new Map();
  let saving = Promise.resolve();

  // Resolves to the hook's context, or to "" on any failure, so that the agent is never stopped.
  const hook = (name, id, more) =>
    new Promise((resolve) => {
      const options = { cwd: directory, timeout: 10000, windowsHide: true };
      const child = execFile(program, args, options, (_, printed) => {
        try {
          const { systemMessage: message, hookSpecificOutput: output } = JSON.parse(printed);
          resolve(output?.additionalContext ?? "");
          if (message) warn(message);
        } catch {
          resolve("");
        }
      });
      const session = { session_id: id, cwd: directory, transcript_path: transcript(id) };
      child.stdin.on("error", () => {});
      child.stdin.end(JSON.stringify({ hook_event_name: name, ...session, ...more }));
    });

  const warn = (message) =>
    client.tui.showToast({ body: { message, variant: "warning" } }).catch(() => {});

  const save = (id) => {
    saving = saving
      .then(() => client.session.messages({ path: { id } }))
      .then(({ data: messages }) => writeTranscript(sessions.get(id).info, messages))
      .catch((error) => warn(`Thoughtline could not save this session: ${error.message}`));
  };

  return {
    "chat.message": async ({ sessionID: id }, { message, parts }) => {
      if (!sessions.has(id)) {
        const { data: info } = await client.session.get({ path: { id } });
        if (!info || info.parentID || isOptedOut(directory)) return; // A subagent has a parent.
        sessions.set(id, { info: { id, directory }, source: "startup" });
      }
      const session = sessions.get(id);
      const { source } = session;
      session.source = undefined;
      const typed = parts.filter((part) => part.type === "text" && !part.synthetic);
      const prompt = typed.map((part) => part.text).join("\n");
      const brief = source ? await hook("SessionStart", id, { source }) : "";
      const text = `${brief}\n\n${await hook("UserPromptSubmit", id, { prompt })}`.trim();
      // As a part of the message it stays in the history, and the provider's cache stays valid.
      const own = { id: `${parts.at(-1)?.id}0`, sessionID: id, messageID: message.id };
      if (text && parts.length) parts.push({ ...own, type: "text", synthetic: true, text });
    },

    event: async ({ event: { type, properties } }) => {
      if (type === "session.deleted") rmSync(transcript(properties.info.id), { force: true });
      const session = sessions.get(properties?.sessionID);
      if (session && type === "session.idle") save(session.info.id);
      if (session && type === "session.compacted") session.source = "compact";
    },

    dispose: async () => {
      await saving;
      await Promise.all([...sessions.keys()].map((id) => hook("SessionEnd", id)));
    },
  };
};
