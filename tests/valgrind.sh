# A sample of the C tests has no bad access and loses no memory.
source "$(dirname "$0")/common.bash"
has "valgrind" valgrind || exit 0
lost=definite,indirect
"$root/c-tests/run" --once --most-ranks 2 \
  --wrap "valgrind -q --error-exitcode=99 --read-inline-info=no --leak-check=full --show-leak-kinds=$lost --errors-for-leak-kinds=$lost" \
  attr/callbacks coll/neighbours comm/constructors datatype/contents io/pointers p2p/completion rma/properties session/alone
