/* Regression trees of fixed depth over small images, grown from gradient histograms. */
#ifndef BOOSTER_TREE_H
#define BOOSTER_TREE_H

enum { PIXELS = 64, LEVELS = 17, DEPTH = 4, LEAVES = 1 << DEPTH };

typedef struct image {
    int digit;
    char pixels[PIXELS + 1]; /* 'a' + level */
} image;

/* Node 1 is the root. Node n sends an image to 2n, or to 2n + 1 if its pixel is above the level. */
typedef struct tree {
    int pixel[LEAVES], level[LEAVES];
    float leaf[LEAVES];
} tree;

/* Fits the images of all ranks, `count` of which are here. Image i has the gradient grad[i *
 * stride] and the hessian hess[i * stride]. `nodes` is room for `count` numbers. */
tree tree_grow(const image *images, int count, const float *grad, const float *hess, int stride,
               int *nodes);

float tree_predict(const tree *t, const image *x);

#endif
