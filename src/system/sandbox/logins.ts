// Takes the logins out of a variable or of a package manager's settings, and leaves the rest for commands to use.
import { unescape as unescapeUrl } from "node:querystring";

export const CREDENTIAL = /TOKEN|SECRET|PASSW|PASSPHRASE|CREDENTIAL|AUTH(?!OR_)|KEY(_|$)|_(PASS|PWD|PAT)(_|$)/i;
/** Over HTTP a name alone may be a token. Under other schemes it is only a name, as in ssh://git@host. */
const LOGIN_IN_URL = /(?<=https?:\/\/)[^/\s"'<>]+@|:(?<=\w:\/\/[^/\s:@"'<>]*:)[^/\s"'<>]+(?=@)/gi;
const URL_START = /\b([a-z][\w+.-]{0,30}):\/\/([^/\s:"'<>]*)(?::([^/\s"'<>]+))?@/gi;
const TOKEN_LIKE = /^(?=.*\d).{20}/;
/** A credential's name, from the word that gives it away. */
const NAME_END = String.raw`(?:token|secret|passw|passphrase|(?<![a-z])(?:pass|pwd)(?![a-z])|credential(?!-provider)|auth(?!or(?!i))|key(?![a-z]))[\w.-]{0,80}`;
const NAME = String.raw`[\w.-]{0,80}${NAME_END}`;
/** `=` or `:`, or in front of a quote also a space or a bracket, as in a Gradle script. */
const SEPARATOR = String.raw`["']?[ \t]*(?:[=:][ \t]*|[ \t(](?=["']))`;
/** In quotes, or up to the end of the line or of a block that closes there. One that opens a table or a list is no value. */
const VALUE = String.raw`("""|'{3}|"|')((?:\\.|[^\\])*?)\2|([^\s{[].*?)(?=(?: +\})* *$)`;
const ASSIGNED = new RegExp(`(${NAME_END}${SEPARATOR})(?:${VALUE})`, "gim");
const ELEMENT = new RegExp(String.raw`(<(${NAME})>)([\s\S]*?)(?=</\2>)`, "gi");
/** Maven keeps logins here, under any name. */
const SERVERS = /<servers>[\s\S]*?<\/servers>/g;
const XML_COMMENT = /<!--[\s\S]*?-->/g;
/** The made-up logins in the comments of the settings that Maven comes with. */
const MAVENS_SAMPLE = /<password>(proxypass|repopwd)<|<id>siteServer</;

export const withoutPasswords = (text: string): string => text.replace(LOGIN_IN_URL, "");

/** A variable's value without its logins. A proxy's address may have no scheme, and any character in its password. */
export function withoutLoginsIn(name: string, value: string, found: (secret: string) => void = () => {}): string {
  const removing = (_: string, start: string, secret: string): string => {
    found(secret);
    return start;
  };
  if (/^(https?|all)_proxy$/i.test(name)) return value.replace(/^((?:\w+:\/\/)?)(.*)@/, removing);
  // Java's options, as in -Dhttps.proxyPassword=x.
  return withoutPasswords(value).replace(RegExp(`(-D${NAME}=)("[^"]*"|\\S+)`, "gi"), removing);
}

/**
 * What to redact: each password, and with it the start of its URL, since alone it may be too short to be told from a
 * word. A password that is the user's name, as in postgres:postgres, is no secret, and a project's own files hold it.
 */
export function loginsInUrls(text: string): string[] {
  if (!text.includes("@")) return [];
  return [...text.matchAll(URL_START)].flatMap(([start, scheme = "", user = "", password]) => {
    if (password !== undefined) return password === user ? [] : [password, start];
    return /https?$/i.test(scheme) && TOKEN_LIKE.test(user) ? [user] : [];
  });
}

/**
 * What to redact of a variable that commands are given as it is, however short. A password that is a plain word or a
 * number cannot be told from other text, so it is only redacted together with what stands before it.
 */
export function passwordsIn(name: string, value: string): string[] {
  const found: [password: string, inContext: string][] = [];
  for (const [, , user, password] of value.matchAll(URL_START))
    if (password !== undefined && password !== user) found.push([password, `${user}:${password}@`]);
  for (const [parameter, password = ""] of value.matchAll(/\b(?:password|pwd)=([^&;\s]+)/gi))
    found.push([password, parameter]);
  if (/(PASSWORD|_PASS|_PWD)$/i.test(name) && value !== "") found.push([value, `${name}=${value}`]);
  return found.flatMap(([password, inContext]) =>
    /^([a-z]+|\d+)$/i.test(password) ? [inContext] : [inContext, password, unescapeUrl(password)],
  );
}

/** A name stays, with an empty value, since a build script may ask for it. */
export function withoutLogins(text: string, found: (secret: string) => void = () => {}): string {
  // Text in UTF-16 would match nothing below, so none of it is kept.
  if (text.includes("\0")) return "";
  return withoutPasswords(text)
    .replace(ELEMENT, (_, start: string, _name: string, value: string) => {
      found(value);
      return start;
    })
    .replace(SERVERS, "")
    .replace(ASSIGNED, (whole, start: string, _quote?: string, quoted?: string, bare?: string) => {
      const value = quoted ?? bare ?? "";
      // A switch is no secret, and the file might not parse without it.
      if (/^(true|false|always|auto|never|legacy|web|latest)?$/.test(value)) return whole;
      found(value);
      return `${start}""`;
    });
}

export function holdsLogin(text: string): boolean {
  const own = text
    .replace(XML_COMMENT, (comment) => (MAVENS_SAMPLE.test(comment) ? "" : comment))
    .replace(SERVERS, (servers) => (servers.includes("<server>") ? servers : ""));
  return withoutLogins(own) !== own;
}

/** Gradle's own settings, and the way to the network. */
const GRADLE_SETTING =
  /^\s*(org\.gradle\.(?!project\.)|systemProp\.(https?\.(proxyHost|proxyPort|nonProxyHosts)|javax\.net\.ssl\.trustStore)\b)/;
const SWITCH_OR_URL = /^\s*(true|false|\w+:\/\/\S+)\s*$/;

/** People keep any secret in gradle.properties, under any name. So only Gradle's own settings, switches and URLs stay. */
export const withoutOwnProperties = (text: string): string =>
  text
    .replace(/\\\r?\n/g, "")
    .replace(/^[ \t]*[#!].*/gm, "")
    .replace(/^([^=:\n]+[=:])(.*)/gm, (line, name: string, value: string) =>
      GRADLE_SETTING.test(name) || SWITCH_OR_URL.test(value) ? line : name,
    );

/** In some files people keep secrets under names of their own choosing. This takes out all that may be one. */
export function withoutOwnValues(path: string, text: string): string {
  if (path.endsWith("gradle.properties")) return withoutOwnProperties(text);
  return path.endsWith("mise/config.toml") ? text.replace(/^\[+env\b.*(\n(?!\[).*)*/gm, "") : text;
}
