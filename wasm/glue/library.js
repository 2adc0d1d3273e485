// The JavaScript side of js/bindings/backend.h and wasm/module/binder.h, which describe each
// function. `Module.bridge` is js/src/runtime/bridge.ts. A `Value` is an index into `Module.values`,
// which the caller cuts back. Each function here crosses from WebAssembly once, where the same work
// through Embind's `val` crosses three to six times.
addToLibrary({
  $values: 'Module.values',
  $bridge: 'Module.bridge',
  $keep__deps: ['$values'],
  $keep: (value) => (value === undefined ? 0 : values.push(value) - 1),

  convkit_adopt__deps: ['$keep', '$Emval', '_emval_decref'],
  convkit_adopt: (handle) => {
    var value = Emval.toValue(handle);
    __emval_decref(handle);
    return keep(value);
  },

  convkit_handle_of__deps: ['$values', '$Emval'],
  convkit_handle_of: (value) => Emval.toHandle(values[value]),

  // Constant text has a low address, which needs no conversion to an unsigned number.
  $nameLists: 'new Map()',
  $namesAt__deps: ['$nameLists', '$bridge', '$textAt'],
  $namesAt: (list) => {
    if (!nameLists.has(list)) nameLists.set(list, bridge.split(textAt(list)));
    return nameLists.get(list);
  },
  $textAt__deps: ['$decodeUtf8'],
  $textAt: (start) => decodeUtf8(HEAPU8.slice(start, HEAPU8.indexOf(0, start))),

  convkit_fail__sig: 'vpp',
  convkit_fail__deps: ['$bridge', '$textAt'],
  convkit_fail: (code, message) => bridge.fail(textAt(code), textAt(message)),

  convkit_kind__deps: ['$bridge', '$values'],
  convkit_kind: (value) => bridge.kindOf(values[value]),

  convkit_number__deps: ['$values'],
  convkit_number: (value) => Number(values[value]),

  convkit_length__deps: ['$values'],
  convkit_length: (array) => values[array].length,

  convkit_item__deps: ['$keep'],
  convkit_item: (array, index) => keep(values[array][index]),

  convkit_index_of__deps: ['$values', '$namesAt'],
  convkit_index_of: (value, list) => namesAt(list).indexOf(values[value] || null),

  convkit_names__deps: ['$keep', '$namesAt'],
  convkit_names: (list) => keep(namesAt(list)),

  convkit_bridge__deps: ['$keep', '$namesAt'],
  convkit_bridge: (list, index, first, second) =>
    keep(bridge[namesAt(list)[index]](values[first], values[second])),

  convkit_object__deps: ['$bridge', '$values'],
  convkit_object: (value, type) => bridge.addressOf(values[value], type) ?? type,

  convkit_new_resource__sig: 'iip',
  convkit_new_resource__deps: ['$bridge', '$keep'],
  convkit_new_resource: (type, address) => keep(bridge.newResource(type, address)),

  convkit_new_tensor__sig: 'iipipi',
  convkit_new_tensor__deps: ['$bridge', '$keep'],
  convkit_new_tensor: (type, address, dtype, sizes, rank) => {
    // Each mention of the heap checks whether it has grown.
    var heap = HEAPF64;
    var shape = [];
    for (var axis = 0; axis < rank; axis++) shape.push(heap[sizes / 8 + axis]);
    return keep(bridge.newTensor(type, address, dtype, shape));
  },

  convkit_new_number__deps: ['$keep'],
  convkit_new_number: (number) => keep(number),

  convkit_new_text__sig: 'ipp',
  convkit_new_text__deps: ['$keep', '$decodeUtf8'],
  convkit_new_text: (text, size) => keep(decodeUtf8(HEAPU8.slice(text, text + size))),

  convkit_new_bytes__sig: 'ipp',
  convkit_new_bytes__deps: ['$keep'],
  convkit_new_bytes: (data, size) => keep(HEAPU8.slice(data, data + size)),

  $measured: 'null',
  convkit_byte_length__deps: ['$values', '$measured', '$encodeUtf8'],
  convkit_byte_length: (source) => {
    measured = values[source];
    if (typeof measured === 'string') measured = encodeUtf8(measured);
    return measured.length;
  },

  convkit_copy_bytes__sig: 'vipp',
  convkit_copy_bytes__deps: ['$measured'],
  convkit_copy_bytes: (source, into, size) => {
    // A detached array is empty, and would throw.
    if (size > 0) HEAPU8.subarray(into, into + size).set(measured);
    measured = null;
  },
});
