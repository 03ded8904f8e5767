// Evaluates generated expressions, a third of which are faulty, and reports errors by throwing
// through frames that own strings and containers.
#include <cstdio>
#include <map>
#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

struct Node {
    std::string text;
    std::vector<std::unique_ptr<Node>> children;
};

static unsigned state = 1;
static unsigned next(unsigned below) { return ((state = state * 1664525 + 1013904223) >> 16) % below; }

static std::unique_ptr<Node> generate(int depth) {
    auto node = std::make_unique<Node>();
    if (depth == 0) {
        node->text = next(90) ? std::to_string(next(100)) : "a name that is not defined";
        return node;
    }
    node->text = "+-*/"[next(4)];
    for (int i = 0; i < 2; i++) node->children.push_back(generate(depth - 1));
    return node;
}

static unsigned evaluate(const Node &node, std::string path) {
    if (node.children.empty()) return std::stoi(node.text);
    std::vector<unsigned> values;
    for (auto &child : node.children) values.push_back(evaluate(*child, path + node.text));
    if (node.text == "/" && values[1] == 0) throw std::domain_error("division by zero");
    switch (node.text[0]) {
    case '+': return values[0] + values[1];
    case '-': return values[0] - values[1];
    case '*': return values[0] * values[1];
    default: return values[0] / values[1];
    }
}

int main() {
    std::map<std::string, int> errors;
    unsigned sum = 0;
    for (int i = 0; i < 60000; i++) {
        try {
            sum += evaluate(*generate(4), "root");
        } catch (const std::domain_error &) { errors["domain"]++; } catch (const std::exception &) { errors["other"]++; }
    }
    std::printf("%u %d %d\n", sum, errors["domain"], errors["other"]);
}
