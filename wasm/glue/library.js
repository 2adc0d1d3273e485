// The JavaScript side of wasm/bindings/imports.h, which describes each function.
// `Module.bridge` is js/src/runtime/bridge.ts.
addToLibrary({
  // `init` sets the number of threads; a context made before that starts none.
  emscripten_num_logical_cores: () => 1,

  // C++ hands over lists of names as constant text, so each is decoded once.
  $nameLists: 'new Map()',
  $namesAt__deps: ['$nameLists', '$UTF8ToString'],
  $namesAt: (list) => {
    var names = nameLists.get(list);
    if (!names) {
      names = UTF8ToString(list)
        .replace(/_(.)/g, (_, letter) => letter.toUpperCase())
        .split(/,\s*/);
      nameLists.set(list, names);
    }
    return names;
  },

  convkit_define__sig: 'vpppp',
  convkit_define__deps: ['$UTF8ToString'],
  convkit_define: (name, invoker, target, parameters) => {
    Module.bridge?.define(UTF8ToString(name), name, invoker, target, parameters);
  },

  convkit_fail__sig: 'vpp',
  convkit_fail__deps: ['$UTF8ToString'],
  convkit_fail: (code, message) => Module.bridge.fail(UTF8ToString(code), UTF8ToString(message)),

  convkit_kind__sig: 'ip',
  convkit_kind__deps: ['$Emval'],
  convkit_kind: (value) => Module.bridge.kindOf(Emval.toValue(value)),

  convkit_number__sig: 'dp',
  convkit_number__deps: ['$Emval'],
  convkit_number: (value) => Number(Emval.toValue(value)),

  convkit_length__sig: 'dp',
  convkit_length__deps: ['$Emval'],
  convkit_length: (array) => Emval.toValue(array).length,

  convkit_item__sig: 'ppi',
  convkit_item__deps: ['$Emval'],
  convkit_item: (array, index) => Emval.toHandle(Emval.toValue(array)[index]),

  convkit_name__sig: 'ppi',
  convkit_name__deps: ['$Emval', '$namesAt'],
  convkit_name: (list, index) => Emval.toHandle(namesAt(list)[index]),

  convkit_index_of__sig: 'ipp',
  convkit_index_of__deps: ['$Emval', '$namesAt'],
  convkit_index_of: (value, list) => namesAt(list).indexOf(Emval.toValue(value) || null),

  convkit_names__sig: 'pp',
  convkit_names__deps: ['$Emval', '$namesAt'],
  convkit_names: (list) => Emval.toHandle(namesAt(list)),

  convkit_bridge__sig: 'ppipp',
  convkit_bridge__deps: ['$Emval', '$namesAt'],
  convkit_bridge: (list, index, first, second) =>
    Emval.toHandle(
      Module.bridge[namesAt(list)[index]](Emval.toValue(first), Emval.toValue(second)),
    ),

  convkit_pointer__sig: 'ppp',
  convkit_pointer__deps: ['$Emval'],
  convkit_pointer: (value, type) => Module.bridge.pointerOf(Emval.toValue(value), type),

  convkit_new_resource__sig: 'ppp',
  convkit_new_resource__deps: ['$Emval'],
  convkit_new_resource: (type, pointer) => Emval.toHandle({ type, pointer }),

  convkit_new_tensor__sig: 'pppipi',
  convkit_new_tensor__deps: ['$Emval'],
  convkit_new_tensor: (type, pointer, dtype, sizes, rank) => {
    // Each mention of the heap checks whether it has grown.
    var heap = HEAPF64;
    var shape = [];
    for (var axis = 0; axis < rank; axis++) shape.push(heap[sizes / 8 + axis]);
    return Emval.toHandle(Module.bridge.newTensor({ type, pointer }, dtype, shape));
  },

  convkit_new_bytes__sig: 'ppp',
  convkit_new_bytes__deps: ['$Emval'],
  convkit_new_bytes: (data, size) => Emval.toHandle(HEAPU8.slice(data, data + size)),

  convkit_copy_bytes__sig: 'vpp',
  convkit_copy_bytes__deps: ['$Emval'],
  convkit_copy_bytes: (bytes, into) => HEAPU8.set(Emval.toValue(bytes), into),
});
