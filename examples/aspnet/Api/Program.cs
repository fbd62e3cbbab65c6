using Shop;

var builder = WebApplication.CreateBuilder(args);
builder.Services.AddSingleton(_ => new Churn()); // One instance serves all threads.

var app = builder.Build();
app.MapPost("/churn", (Churn.Input customer, Churn model) => model.Predict(customer));
app.Run();
