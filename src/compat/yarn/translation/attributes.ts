/** YARN's prefix for the attributes that operators set. */
const ATTRIBUTE_PREFIX = "rm.yarn.io";

export function attributeKey(name: string): { prefix: string; name: string } {
  const at = name.indexOf("/");
  return at < 0 ? { prefix: ATTRIBUTE_PREFIX, name } : { prefix: name.slice(0, at), name: name.slice(at + 1) };
}

export function attributeName({ prefix = ATTRIBUTE_PREFIX, name = "" }): string {
  return prefix === ATTRIBUTE_PREFIX ? name : `${prefix}/${name}`;
}
