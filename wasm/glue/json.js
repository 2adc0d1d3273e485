// The JavaScript side of wasm/src/json.cc, which describes each function.
addToLibrary({
  $json: {},

  convkit_json_start__sig: 'ippi',
  convkit_json_start__deps: ['$json', '$decodeUtf8'],
  convkit_json_start: (text, size, limit) => {
    // The types are those of `JsonToken`, in engine/src/train/json.h.
    var [KEY, TEXT, NUMBER, ARRAY, OBJECT, OTHER] = [0, 1, 2, 3, 4, 5];
    function* walk(value, depth) {
      if (typeof value === 'string') return yield [TEXT, depth, 0, value];
      if (typeof value === 'number') return yield [NUMBER, depth, value];
      if (Object(value) !== value) return yield [OTHER, depth, 0];
      var isArray = Array.isArray(value);
      yield [isArray ? ARRAY : OBJECT, depth, 0];
      if (depth >= limit) return;
      for (var key of isArray ? value.keys() : Object.keys(value)) {
        if (!isArray) yield [KEY, depth + 1, 0, key];
        yield* walk(value[key], depth + 1);
      }
    }
    try {
      var source = decodeUtf8(HEAPU8.slice(text, text + size), true);
      json.tokens = walk(limit < 0 ? JSON.stringify(source) : JSON.parse(source), 0);
      return true;
    } catch {
      return false;
    }
  },

  convkit_json_next__sig: 'ip',
  convkit_json_next__deps: ['$json', '$encodeUtf8'],
  convkit_json_next: (fields) => {
    var token = json.tokens.next().value;
    if (!token) return false;
    json.text = encodeUtf8(token[3] ?? '');
    token[3] = json.text.length;
    HEAPF64.set(token, fields / 8);
    return true;
  },

  convkit_json_text__sig: 'vp',
  convkit_json_text__deps: ['$json'],
  convkit_json_text: (into) => HEAPU8.set(json.text, into),
});
