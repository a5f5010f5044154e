"""Empirical Bayes with priors from boosted trees, after GeneBayes (Zeng et al. 2024).

Trees map each row's features to the parameters of its prior. They are trained on the marginal
likelihood by natural gradients, as in NGBoost (Duan et al. 2020).
"""
