#include "common/commands.hpp"

int main(int argc, char** argv) { return annex::apps::runColmap(argc, argv); }
