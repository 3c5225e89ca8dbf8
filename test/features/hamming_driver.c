/* Runs one search, so that hamming.c can be tested on an emulated CPU.
 * With no argument it lists the paths. Else: PATH QUERIES CODES BYTES K, with the queries and
 * codes on standard input, and the indices and distances on standard output. A K of 0 gives the
 * cost volume instead. */
#include <stdio.h>
#include <stdlib.h>

#include "hamming.h"

int main(int argc, char **argv) {
    if (argc == 1) {
        for (int n = 0; hamming_path_name(n); n++) puts(hamming_path_name(n));
        return 0;
    }
    size_t queries = atoi(argv[2]), codes = atoi(argv[3]), bytes = atoi(argv[4]), k = atoi(argv[5]);
    uint8_t *input = malloc((queries + codes) * bytes);
    int32_t *output = malloc(2 * queries * k * sizeof(int32_t));
    if (fread(input, bytes, queries + codes, stdin) != queries + codes) return 1;
    if (!k) {
        uint8_t *volume = malloc(queries * codes);
        hamming_volume(atoi(argv[1]), input, queries, input + queries * bytes, codes, volume);
        return fwrite(volume, 1, queries * codes, stdout) != queries * codes;
    }
    hamming_nearest(atoi(argv[1]), input, queries, input + queries * bytes, codes, bytes, bytes, k,
                    output, output + queries * k);
    fwrite(output, sizeof(int32_t), 2 * queries * k, stdout);
    return 0;
}
