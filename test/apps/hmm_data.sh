# shellcheck shell=bash
# Prints twelve sequences that pass through three levels, ten frames each.
make_sequences() {
  awk 'BEGIN {
    srand(1)
    print "sequence,level,noise"
    for (s = 1; s <= 12; s++)
      for (t = 0; t < 30; t++) printf "s%d,%.4f,%.4f\n", s, 5 * int(t / 10) + rand(), rand()
  }'
}
