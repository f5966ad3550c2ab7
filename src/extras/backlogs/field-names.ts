// What trackers and people call each field of a task. Jira names its columns in the language of whoever exports them.
import { folded } from "./words.ts";

/** In each list, the first name that a record has wins. */
const NAMES = {
  id: `issue key, work item key, key, identifier, id, task id, story id, ticket id, issue id, issue number, number, iid,
    clave de incidencia, clave de la incidencia, clave de actividad, chave da item, chave do item, clé de ticket,
    vorgangsschlüssel, chiave ticket, ключ проблемы, ключ задачи, 问题关键字, 事务密钥, 課題キー, 이슈 키`,
  /** Jira's number for an issue, by which its children name it. */
  number: "issue id, id de la incidencia, id da item, id de ticket, vorgangs-id",
  title: `summary, title, task name, task title, issue title, story title, subject, task, name, user story, story, content,
    text, item, feature, resumen, título, tarea, resumo, tarefa, résumé, titre, tâche, zusammenfassung, titel, aufgabe, riepilogo,
    тема, название, задача, 概要, 摘要, 标题, 任务, 要約, 件名, タイトル, 요약, 제목`,
  description: `description, body, desc, details, prompt, descripción, descrição, beschreibung, descrizione, описание,
    描述, 説明, 설명`,
  design: "design",
  criteria:
    "acceptance criteria, custom field (acceptance criteria), acceptance, criteria, done when, definition of done",
  steps: "steps, subtasks, checklist",
  status: `status, state, issue status, column, section/column, list, estado, état, statut, stato, статус, 状态,
    ステータス, 状態, 상태`,
  /** Jira puts every status, whatever it is called, in one of three categories. */
  category:
    "status category, categoría de estado, categoria do status, catégorie d'état, statuskategorie, state type, resolution",
  /** A yes, or a date. */
  done: "completed, done, passes, complete, finished, is done, is completed, checked",
  /** A yes or a date, as for `done`, but a task that was reopened may still have it. */
  ended: `resolved, completed at, closed at, closed date, closed at (utc), canceled, cancelled, archived, resuelta,
    resolvido, résolu, erledigt`,
  priority: "priority, prio, prioridad, prioridade, priorité, priorität, приоритет, 优先级, 優先度, 우선순위",
  type: "issue type, work type, work item type, type, tipo de incidencia, tipo de item, type de ticket, vorgangstyp",
  parent: "parent key, parent id, parent issue, parent, epic link, custom field (epic link), principal, pai",
  after: `dependencies, depends on, depends, deps, blocked by, needs, after, requires,
    prerequisites, predecessors, blocked by (dependencies), dependencias, dépendances`,
  blocks: "blocks, blocking (dependencies)",
  labels: "labels, tags",
  team: "team",
  group: "parallel group",
  url: "url, issue url, html url, web url",
};

export type Field = keyof typeof NAMES;

/** For each field, the keys of a record or the columns of a table that hold it, the best first. */
export type KeysByField = Record<Field, string[]>;

const FOLDED_NAMES = Object.entries(NAMES).map(
  ([field, names]) => [field as Field, names.split(",").map(folded)] as const,
);

/** Jira translates "Inward issue link", and leaves the link's type as it is. */
const INWARD = /\b(inward|entrant|entrante|entrada|eingehend|ingresso)|входящ/i;

/** The name under which a key is looked up in `NAMES`. */
function nameOf(key: string): string {
  if (key.trim() === "#") return "number";
  if (/\(Blocks\)$/i.test(key)) return INWARD.test(key) ? "blockedby" : "blocks";
  return folded(key);
}

export function keysByField(keys: Iterable<string>): KeysByField {
  const byName = Map.groupBy(keys, nameOf);
  const found = FOLDED_NAMES.map(([field, names]) => [field, names.flatMap((name) => byName.get(name) ?? [])]);
  return Object.fromEntries(found);
}
