// UTF-8, also in hosts that have no `TextDecoder` or `TextEncoder`, such as an AudioWorklet.
addToLibrary({
  // Bytes that are not UTF-8 throw if `fatal` is set, and otherwise become U+FFFD.
  $decodeUtf8: (bytes, fatal) => {
    if (globalThis.TextDecoder) {
      return new TextDecoder('utf-8', { fatal, ignoreBOM: true }).decode(bytes);
    }
    var escaped = Array.from(bytes, (byte) => '%' + byte.toString(16).padStart(2, 0)).join('');
    try {
      return decodeURIComponent(escaped);
    } catch (error) {
      if (fatal) throw error;
      return decodeURIComponent(escaped.replace(/%[89a-f]./g, '\ufffd'));
    }
  },

  $encodeUtf8: (text) => {
    if (globalThis.TextEncoder) return new TextEncoder().encode(text);
    var parts = encodeURIComponent(text.replace(/\p{Cs}/gu, '\ufffd')).match(/%..|./g) ?? [];
    return Uint8Array.from(parts, (part) =>
      part[1] ? parseInt(part.slice(1), 16) : part.charCodeAt(0),
    );
  },
});
