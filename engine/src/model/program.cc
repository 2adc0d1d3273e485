#include "model/program.h"

#include <algorithm>
#include <map>

#include "model/operator.h"

namespace convkit::detail::model {
namespace {

using Role = InputRule::Role;

/// Visits the names that a node reads, and in what role.
void for_each_read(const Node& node, FunctionRef<void(Id, Role)> visit) {
  for (std::size_t place = 0; place < node.inputs.size(); ++place) {
    if (node.inputs[place] != kNone) visit(node.inputs[place], node.definition->role(place));
  }
  for (const Id name : node.captures) visit(name, Role::any);
}

/// An input that is a size, a rate or a flag. Where a shape depends on it, a plan is made for each
/// of its values, which is cheaper than a cut.
bool is_setting(const TensorInfo& info) {
  if (is_float(info.dtype) || !info.has_shape || info.shape.size() > 1) return false;
  return info.shape.empty() || (info.shape[0].size >= 0 && info.shape[0].size <= 16);
}

bool has_sequences(const Body& body) {
  return std::ranges::any_of(body.nodes, [](const Node& node) {
    return node.definition->behaviour == Behaviour::sequences ||
           std::ranges::any_of(node.bodies, has_sequences);
  });
}

class Partition {
 public:
  /// With `cuts_sequences`, every operator on sequences runs between segments, so that no sequence
  /// passes into or out of a plan.
  Partition(const Network& network, bool cuts_sequences)
      : cuts_sequences_(cuts_sequences), names_(network.names.size()) {
    for (const Weight& weight : network.weights) {
      if (weight.name != kNone) names_[weight.name].is_constant = true;
    }
    for (std::size_t i = 0; i < network.inputs.size(); ++i) {
      names_[network.graph.inputs[i]].varies = !is_setting(network.inputs[i]);
    }
    names_[network.seed].varies = true;
    analyse(network.graph);
  }

  Program program_for(const Body& body, bool is_main = false) {
    // Segments have even levels, and the nodes between them odd ones. Each node is as early as it
    // can be.
    std::map<int, std::vector<const Node*>> levels;
    std::vector<const Node*> constant_nodes;
    if (is_main) levels[0];
    for (const Node& node : body.nodes) {
      int level = 0;
      for_each_read(node, [&](Id name, Role role) {
        const Facts& facts = names_[name];
        if (facts.body != &body) return;
        level = std::max(level, facts.level + (role == Role::known && facts.varies ? 1 : 0));
      });
      if (level % 2 != (stands_alone(node) ? 1 : 0)) ++level;
      const bool is_constant = is_constant_node(node);
      std::vector<const Node*>& same_level = levels[level];
      (is_constant ? constant_nodes : same_level).push_back(&node);
      for (const Id name : node.outputs) {
        if (name == kNone) continue;
        names_[name].body = &body;
        names_[name].level = level;
      }
    }

    Program program;
    for (auto& [level, nodes] : levels) {
      if (level % 2 == 0) {
        // The first segment computes the constants, which all the later steps share.
        if (level == 0) nodes.insert(nodes.begin(), constant_nodes.begin(), constant_nodes.end());
        program.steps.push_back({.nodes = std::move(nodes), .segment = segment_count++});
        continue;
      }
      for (const Node* node : nodes) {
        Program::Step& step = program.steps.emplace_back(Program::Step{{node}});
        for (const Body& inner : node->bodies) step.bodies.push_back(program_for(inner));
      }
    }
    connect(program, body);
    return program;
  }

  Id segment_count = 0;

 private:
  struct Facts {
    /// It follows from the weights alone.
    bool is_constant = false;
    /// It depends on the elements of the model's inputs, and not only on shapes and settings.
    bool varies = false;
    /// For an output of a node: whether that node runs between segments.
    bool stands_alone = false;
    bool may_be_sequence = false;
    /// For an output of a node: its body and level, and its step in that body's program.
    const Body* body = nullptr;
    int level = 0;
    Id step = kNone;
    /// The last segment that was found to need its elements.
    Id known_in = kNone;
  };

  [[nodiscard]] const Facts& facts_of(const Node& node) const {
    return names_[*std::ranges::find_if(node.outputs, [](Id name) { return name != kNone; })];
  }
  [[nodiscard]] bool stands_alone(const Node& node) const { return facts_of(node).stands_alone; }
  [[nodiscard]] bool is_constant_node(const Node& node) const { return facts_of(node).is_constant; }

  /// Sets the first four facts of the body's names. Returns whether the body needs a cut.
  bool analyse(const Body& body) {
    bool needs_cut = false;
    for (const Node& node : body.nodes) {
      const Behaviour behaviour = node.definition->behaviour;
      bool is_constant = behaviour <= Behaviour::sizes_from_data;
      bool varies = false;
      bool sees_sequence = std::ranges::any_of(node.bodies, has_sequences);
      for_each_read(node, [&](Id name, Role role) {
        sees_sequence = sees_sequence || names_[name].may_be_sequence;
        is_constant = is_constant && names_[name].is_constant;
        varies = varies || (names_[name].varies && role != Role::measured);
        needs_cut = needs_cut || (names_[name].varies && role == Role::known);
      });
      bool alone =
          varies && (behaviour == Behaviour::sizes_from_data || behaviour == Behaviour::loops);
      if (behaviour == Behaviour::branches) varies = names_[node.inputs[0]].varies;
      for (const Body& inner : node.bodies) {
        for (const Id name : inner.inputs) names_[name] = {false, varies, false, sees_sequence};
        alone = analyse(inner) || alone;
      }
      for (const Body& inner : node.bodies) {
        for (const Id name : inner.outputs) varies = varies || names_[name].varies;
      }
      // Branches and loops may also hand a sequence on.
      const bool hands_on = !node.bodies.empty() || node.definition->role(0) == Role::passed;
      const bool gives_sequence = behaviour == Behaviour::sequences || (hands_on && sees_sequence);
      alone = alone || (cuts_sequences_ && gives_sequence);
      needs_cut = needs_cut || alone;
      for (const Id name : node.outputs) {
        if (name != kNone) names_[name] = {is_constant, varies || alone, alone, gives_sequence};
      }
    }
    return needs_cut;
  }

  /// Marks what the lowering of `node` must know, given the marks on its outputs.
  void mark_known(const Node& node, Id segment) {
    const Behaviour behaviour = node.definition->behaviour;
    const bool outputs_known = std::ranges::any_of(
        node.outputs, [&](Id name) { return name != kNone && names_[name].known_in == segment; });
    const bool reads_all =
        outputs_known || behaviour == Behaviour::loops || behaviour == Behaviour::sizes_from_data;
    if (behaviour == Behaviour::branches) {
      names_[node.inputs[0]].known_in = segment;
      for (const Body& inner : node.bodies) {
        for (const Id name : inner.outputs) {
          if (outputs_known) names_[name].known_in = segment;
        }
        for (std::size_t i = inner.nodes.size(); i-- > 0;) mark_known(inner.nodes[i], segment);
      }
      return;
    }
    for_each_read(node, [&](Id name, Role role) {
      if (role == Role::known || (reads_all && role != Role::measured)) {
        names_[name].known_in = segment;
      }
    });
  }

  /// Fills in the lists of names of each step.
  void connect(Program& program, const Body& body) {
    std::vector<Program::Step>& steps = program.steps;
    for (Id index = 0; index < steps.size(); ++index) {
      for (const Node* node : steps[index].nodes) {
        for (const Id name : node->outputs) {
          if (name != kNone) names_[name].step = index;
        }
      }
    }
    // For each name that is read outside the step that makes it: the last step that reads it.
    std::map<Id, Id> last_reader;
    for (Id index = 0; index < steps.size(); ++index) {
      Program::Step& step = steps[index];
      for (std::size_t i = step.nodes.size(); i-- > 0 && step.segment != kNone;) {
        mark_known(*step.nodes[i], step.segment);
      }
      for (const Node* node : step.nodes) {
        for_each_read(*node, [&](Id name, Role) {
          const Facts& facts = names_[name];
          if (facts.is_constant || (facts.body == &body && facts.step == index)) return;
          const auto [entry, added] = last_reader.try_emplace(name, index);
          if (!added && entry->second == index) return;
          entry->second = index;
          if (step.segment != kNone) step.inputs.push_back({name, facts.known_in == step.segment});
        });
      }
    }
    for (const Id name : body.outputs) last_reader[name] = kNone;
    for (const auto& [name, reader] : last_reader) {
      const Facts& facts = names_[name];
      if (facts.body != &body || facts.is_constant) continue;
      if (steps[facts.step].segment != kNone) steps[facts.step].outputs.push_back(name);
      if (reader != kNone) steps[reader].last_uses.push_back(name);
    }
  }

  bool cuts_sequences_;
  std::vector<Facts> names_;
};

}  // namespace

Program make_program(const Network& network, Id& segment_count) {
  const auto attempt = [&](bool cuts_sequences) {
    Partition partition(network, cuts_sequences);
    Program program = partition.program_for(network.graph, true);
    segment_count = partition.segment_count;
    return program;
  };
  Program program = attempt(false);
  if (program.steps.size() > 1 && has_sequences(network.graph)) program = attempt(true);
  const auto place_in = [](const std::vector<Id>& names, Id name) {
    const auto found = std::ranges::find(names, name);
    return found != names.end() ? static_cast<Id>(found - names.begin()) : kNone;
  };
  Program::Step& first = program.steps[0];
  for (Program::Input& input : first.inputs)
    input.place = place_in(network.graph.inputs, input.name);
  if (program.steps.size() == 1 && first.outputs.size() == network.outputs.size()) {
    for (const Id name : first.outputs)
      first.places.push_back(place_in(network.graph.outputs, name));
  }
  return program;
}

}  // namespace convkit::detail::model
