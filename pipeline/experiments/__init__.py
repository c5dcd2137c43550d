"""Operations on runs: training, prediction, lookup, blending and studies."""
