import manifest from "../../package.json" with { type: "json" };

export const VERSION: string = manifest.version;
export const PI_PIN: string = manifest.dependencies["@mariozechner/pi-coding-agent"];
