// How JavaScript spells the names of C++.

const RESPELLED = { automatic: 'auto', boolean: 'bool' };

export const camelCase = (name) => name.replace(/_(.)/g, (_, letter) => letter.toUpperCase());

/** The string that stands for an enum's value. */
export const choiceName = (name) => RESPELLED[name] ?? camelCase(name);

/** Whether JavaScript has this declaration, field or enum value. */
export const isShared = ({ comment }) => !comment.startsWith('C++ only.');
